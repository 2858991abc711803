import type { Schema } from "../schema.ts";
import { genAi } from "./genai.ts";
import { mlflow } from "./mlflow.ts";
import { openInference } from "./openinference.ts";

/** In order of precedence. Each fact is resolved alone, so one span can draw on several. */
export const schemas: readonly Schema[] = [mlflow, openInference, genAi];

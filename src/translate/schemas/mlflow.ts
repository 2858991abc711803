import { member } from "../../otlp/value.ts";
import type { Schema, Source } from "../schema.ts";
import { USAGE_NAMES } from "../usage.ts";

export const MLFLOW_KEYS = {
  traceId: "mlflow.traceRequestId",
  type: "mlflow.spanType",
  inputs: "mlflow.spanInputs",
  outputs: "mlflow.spanOutputs",
  tools: "mlflow.chat.tools",
  messageFormat: "mlflow.message.format",
  model: "mlflow.llm.model",
  provider: "mlflow.llm.provider",
  usage: "mlflow.chat.tokenUsage",
  cost: "mlflow.llm.cost",
} as const;

function inside(key: string, name: string): Source[] {
  return [(span) => member(span.attributes.get(key), name)];
}

/** MLflow's own attributes, which are also what every other schema is translated to. */
export const mlflow: Schema = {
  type: [MLFLOW_KEYS.type],
  inputs: [MLFLOW_KEYS.inputs],
  outputs: [MLFLOW_KEYS.outputs],
  tools: [MLFLOW_KEYS.tools],
  messageFormat: [MLFLOW_KEYS.messageFormat],
  model: [MLFLOW_KEYS.model],
  provider: [MLFLOW_KEYS.provider],
  usage: Object.fromEntries(
    Object.entries(USAGE_NAMES).map(([key, name]) => [key, inside(MLFLOW_KEYS.usage, name)]),
  ),
  cost: {
    input: inside(MLFLOW_KEYS.cost, "input_cost"),
    output: inside(MLFLOW_KEYS.cost, "output_cost"),
    total: inside(MLFLOW_KEYS.cost, "total_cost"),
  },
};

import { type Context, Hono } from "hono";
import type { Services } from "../services.ts";
import type { Env } from "../settings.ts";

export interface AppEnv {
  Bindings: Env;
  Variables: { services: Services };
}

export type AppContext = Context<AppEnv>;

export function router(): Hono<AppEnv> {
  return new Hono<AppEnv>();
}

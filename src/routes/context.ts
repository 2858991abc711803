import { type Context, Hono } from "hono";
import type { Services } from "../services.ts";
import type { Env } from "../settings.ts";
import type { Access } from "./access.ts";

export interface AppEnv {
  Bindings: Env;
  Variables: {
    services: Services;
    access: Access;
    /** Set while an answer is sent after its handler has returned. It never rejects. */
    sending?: Promise<void>;
  };
}

export type AppContext = Context<AppEnv>;

export function router(): Hono<AppEnv> {
  return new Hono<AppEnv>();
}

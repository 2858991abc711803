import { parseTraceId } from "../model/ids.ts";
import type { AppContext } from "./context.ts";

/** The trace that a route's path names. */
export function traceIdOf(c: AppContext): string {
  return parseTraceId(c.req.param("traceId") ?? "");
}

import type { Status } from "../../../src/archive/reports.ts";
import { call } from "./http.ts";

export function loadStatus(signal: AbortSignal): Promise<Status> {
  return call("/api/v1/status", { signal });
}

import { call } from "./http.ts";

export interface Status {
  database: { bytes: number; limit_bytes: number };
  backlog: {
    traces: number;
    due_traces: number;
    oldest_age_ms: number | null;
    failed_traces: number;
    unsaved_records: number;
  };
  archive: { url: string; bytes: number; locations: { packs: number }[] };
  last_pass: {
    started_ms: number;
    finished_ms: number | null;
    report: { traces: number; spans: number; bytes: number; deleted: number; more: boolean } | null;
    error: string | null;
  } | null;
  warnings: string[];
}

export function loadStatus(signal: AbortSignal): Promise<Status> {
  return call("/api/v1/status", { signal });
}

import { join } from "node:path";
import type { TraceInfo } from "./trace-info.ts";

// The layout of an export, which has one folder for each experiment. docs/cli.md describes it.

export const EXPERIMENT_FILE = "experiment.json";
export const ATTACHMENTS = "attachments";
export const INFO_SUFFIX = ".info.jsonl";
/** Added to each trace's info, so that an import can tell if the file of spans has lost some. */
export const SPAN_COUNT = "spanloft_span_count";

/** The file of tags and assessments that goes with a file of spans, if that is of an export. */
export function infoFileOf(spansFile: string): string | undefined {
  const stem = /^(.+)\.otlp\.(?:pb|jsonl)(?:\.gz)?$/s.exec(spansFile)?.[1];
  return stem && stem + INFO_SUFFIX;
}

/** Both IDs have been checked to be hex, so neither can lead out of the folder. */
export function attachmentFile(folder: string, { traceId }: TraceInfo, id: string): string {
  return join(folder, ATTACHMENTS, `tr-${traceId}`, id);
}

import { join } from "node:path";
import type { Experiment } from "../experiments.ts";
import type { TraceInfo } from "./trace-info.ts";

// The layout of an export, which has one folder for each experiment. docs/cli.md describes it.

export const EXPERIMENT_FILE = "experiment.json";
/**
 * `batches` counts the experiment's files of spans, so that an import can tell if one is missing. It
 * is null until the export of the experiment has finished. An import does not require it.
 */
export type ExperimentFile = Experiment & { batches?: number | null };
export const ATTACHMENTS = "attachments";
export const INFO_SUFFIX = ".info.jsonl";
/**
 * An export adds this field to each trace's info, so that an import can tell if spans are missing.
 */
export const SPAN_COUNT = "spanloft_span_count";

/**
 * The name of the file of tags and assessments that an export writes beside this file of spans. It
 * is undefined if the file is not named as an export's files are.
 */
export function infoFileOf(spansFile: string): string | undefined {
  const stem = /^(.+)\.otlp\.(?:pb|jsonl)(?:\.gz)?$/s.exec(spansFile)?.[1];
  return stem && stem + INFO_SUFFIX;
}

/**
 * The path of an attachment. Both IDs were checked to be hex, so neither can lead out of the
 * folder.
 */
export function attachmentFile(folder: string, { traceId }: TraceInfo, id: string): string {
  return join(folder, ATTACHMENTS, `tr-${traceId}`, id);
}

import { z } from "zod";
import { policySpec } from "../../policy/spec.ts";
import type { Experiment } from "../../store/experiments.ts";
import type { Metric, Run } from "../../store/runs.ts";
import type { DatasetInput } from "../../store/schema.ts";
import type { CustomPrice } from "../../translate/pricing.ts";
import { ARCHIVE_NOW_TAG } from "../policy.ts";
import { FORMAT_VERSION, fileEntry, record, texts } from "./common.ts";

export const experimentEntry = z.object({
  id: z.int(),
  name: z.string(),
  artifact_location: z.string().nullable(),
  created_ms: z.int(),
  updated_ms: z.int(),
  deleted: z.boolean(),
  deleted_ms: z.int().optional(),
  purged: z.boolean().optional(),
  policy: policySpec.nullable(),
  tags: texts,
});
type ExperimentEntry = z.output<typeof experimentEntry>;

const runEntry = z.object({
  id: z.string(),
  experiment_id: z.int(),
  user_id: z.string(),
  status: z.string(),
  start_ms: z.int(),
  end_ms: z.int().nullable(),
  deleted: z.boolean(),
  tags: texts,
  params: texts,
  inputs: z.array(z.custom<DatasetInput>()),
  /** Key, value, time and step. */
  metrics: z.array(z.tuple([z.string(), z.string(), z.int(), z.int()])),
});
type RunEntry = z.output<typeof runEntry>;

const rate = z.number().nullable();
const priceEntry = z.object({
  model: z.string(),
  provider: z.string(),
  since_ms: z.int(),
  input: z.number(),
  output: z.number(),
  cache_read: rate,
  cache_write: rate,
  cache_write_1h: rate,
});
type PriceEntry = z.output<typeof priceEntry>;

export const experimentRecord = record.extend({ experiment: experimentEntry });
export const runRecord = record.extend({ run: runEntry, files: z.array(fileEntry) });
export const pricesRecord = record.extend({ prices: z.array(priceEntry) });

export const tombstone = z.object({
  version: z.literal(FORMAT_VERSION),
  trace_ids: z.array(z.string()),
  packs: z.array(z.string()),
});

export function toExperimentEntry(experiment: Experiment): ExperimentEntry {
  // Archive-now is a request, and no setting.
  const tags = experiment.tags.filter(({ key }) => key !== ARCHIVE_NOW_TAG);
  return {
    id: experiment.id,
    name: experiment.name,
    artifact_location: experiment.artifactLocation,
    created_ms: experiment.createdMs,
    updated_ms: experiment.updatedMs,
    deleted: experiment.isDeleted,
    deleted_ms: experiment.deletedMs ?? undefined,
    purged: experiment.isPurged || undefined,
    policy: experiment.policy,
    tags: Object.fromEntries(tags.map(({ key, value }) => [key, value])),
  };
}

export function fromExperimentEntry(entry: ExperimentEntry): Experiment {
  const { id, updated_ms: setMs } = entry;
  return {
    id,
    name: entry.name,
    artifactLocation: entry.artifact_location,
    createdMs: entry.created_ms,
    updatedMs: entry.updated_ms,
    isDeleted: entry.deleted,
    deletedMs: entry.deleted ? (entry.deleted_ms ?? entry.updated_ms) : null,
    isPurged: entry.purged ?? false,
    policy: entry.policy,
    tags: Object.entries(entry.tags).map(([key, value]) => ({
      experimentId: id,
      key,
      value,
      setMs,
    })),
  };
}

export function toRunEntry(run: Run, metrics: Metric[]): RunEntry {
  return {
    id: run.id,
    experiment_id: run.experimentId,
    user_id: run.userId,
    status: run.status,
    start_ms: run.startMs,
    end_ms: run.endMs,
    deleted: run.isDeleted,
    tags: run.tags,
    params: run.params,
    inputs: Object.values(run.inputs),
    metrics,
  };
}

export function toPriceEntry(price: CustomPrice): PriceEntry {
  const { model, provider, input, output } = price;
  return {
    model,
    provider,
    since_ms: price.sinceMs,
    input,
    output,
    cache_read: price.cacheRead,
    cache_write: price.cacheWrite,
    cache_write_1h: price.cacheWriteHour,
  };
}

export function fromPriceEntry(entry: PriceEntry): CustomPrice {
  const { model, provider, input, output } = entry;
  return {
    model,
    provider,
    sinceMs: entry.since_ms,
    input,
    output,
    cacheRead: entry.cache_read,
    cacheWrite: entry.cache_write,
    cacheWriteHour: entry.cache_write_1h,
  };
}

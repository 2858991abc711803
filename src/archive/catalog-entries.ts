import type { ExperimentEntry, PriceEntry, RunEntry } from "../bucket/format/catalog.ts";
import { ARCHIVE_NOW_TAG } from "../model/trace-keys.ts";
import type { Experiment } from "../store/control/experiments/experiments.ts";
import type { Run, RunMetric } from "../store/control/runs/runs.ts";
import type { CustomPrice } from "../translate/pricing.ts";

// Converts between the rows of the control database and their entries in the catalog.

export function toExperimentEntry(experiment: Experiment): ExperimentEntry {
  // The archive-now tag is a one-time request. It is left out so that a restore does not repeat it.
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

export function toRunEntry(run: Run, metrics: RunMetric[]): RunEntry {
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

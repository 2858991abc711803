import { RUN_NAME_TAG, type Run, type RunMetric } from "../../store/control/runs/runs.ts";
import { lifecycleStage } from "./lifecycle.ts";
import { asTagList } from "./tags.ts";

export function runInfoShape(run: Run): object {
  return {
    run_id: run.id,
    run_uuid: run.id,
    run_name: run.tags[RUN_NAME_TAG] ?? "",
    experiment_id: String(run.experimentId),
    user_id: run.userId,
    status: run.status,
    start_time: run.startMs,
    end_time: run.endMs ?? undefined,
    artifact_uri: `mlflow-artifacts:/${run.experimentId}/${run.id}/artifacts`,
    lifecycle_stage: lifecycleStage(run),
  };
}

export function runShape(run: Run): object {
  return {
    info: runInfoShape(run),
    data: {
      metrics: Object.entries(run.metrics).map(([key, point]) => metricShape([key, ...point])),
      params: asTagList(run.params),
      tags: asTagList(run.tags),
    },
    inputs: { dataset_inputs: Object.values(run.inputs) },
    outputs: {},
  };
}

export function metricShape([key, value, timestamp, step]: RunMetric): object {
  return { key, value: Number.isFinite(Number(value)) ? Number(value) : value, timestamp, step };
}

import { type SQL, sql } from "drizzle-orm";
import { jsonMember, list } from "../../sql/bound.ts";
import type { Control } from "../../sql/database.ts";
import { anyIn } from "../../sql/search/condition.ts";
import { compareField, type Field, splitName, textField } from "../../sql/search/field.ts";
import type { Listed } from "../../sql/search/subject.ts";
import { attributesAndTags, CREATED, NAME, UPDATED } from "../items/fields.ts";
import { ID } from "../items/items.ts";
import { metricField } from "../runs/metric-field.ts";
import { MODELS, type Model } from "./models.ts";

/** Names the dataset that a metric was measured on. Without a digest, any version of it will do. */
export interface DatasetChoice {
  name?: string | undefined;
  digest?: string | undefined;
}

export interface ModelScope {
  experimentIds: number[];
  /** If there are any, only points on these datasets count, and a version must have one. */
  datasets: DatasetChoice[];
  /** The dataset whose points order the versions, by the name of the field. */
  orderedOn: Map<string, DatasetChoice>;
}

const findPlain = attributesAndTags({
  name: NAME,
  model_id: textField(ID),
  model_type: textField(sql`t.model_type`),
  source_run_id: textField(sql`t.source_run_id`),
  status: textField(sql`t.status`),
  creation_time: CREATED,
  creation_timestamp: CREATED,
  creation_timestamp_ms: CREATED,
  last_updated_time: UPDATED,
  last_updated_timestamp: UPDATED,
  last_updated_timestamp_ms: UPDATED,
});

/** What follows FROM to give the version's points on these datasets, each as a `ModelPoint`. */
function pointsOn(datasets: DatasetChoice[]): SQL {
  if (datasets.length === 0) return sql`json_each(t.metrics) point WHERE true`;
  return sql`json_each(t.metrics) point WHERE EXISTS (SELECT 1 FROM json_each(${JSON.stringify(datasets)}) wanted
    WHERE coalesce(wanted.value ->> 'name' = point.value ->> 5, true)
      AND coalesce(wanted.value ->> 'digest' = point.value ->> 6, true))`;
}

/** As in MLflow, a filter is met by any point of the metric, and an order goes by the latest. */
function metric(key: string, filteredOn: DatasetChoice[], orderedOn: DatasetChoice = {}): Field {
  const value = metricField(sql`point.value ->> 4`);
  const ofMetric = (datasets: DatasetChoice[]): SQL =>
    sql`${pointsOn(datasets)} AND point.value ->> 0 = ${key}`;
  return {
    sql: sql`(SELECT ${value.sql} FROM ${ofMetric([orderedOn])}
      ORDER BY point.value ->> 1 DESC, point.value ->> 2 DESC, point.value ->> 3 LIMIT 1)`,
    compare: (comparison) =>
      comparison.operator === "IS NULL"
        ? undefined
        : anyIn({ rows: ofMetric(filteredOn) }, compareField(value, comparison)),
  };
}

export function modelSubject(control: Control, scope: ModelScope): Listed<Model> {
  const { experimentIds, datasets, orderedOn } = scope;
  function find(name: string): Field | undefined {
    const [prefix, key] = splitName(name);
    if (/^params?$/.test(prefix)) return textField(jsonMember(sql`t.params`, key));
    return /^metrics?$/.test(prefix) ? metric(key, datasets, orderedOn.get(name)) : findPlain(name);
  }
  const hasPoint = datasets.length > 0 ? sql`EXISTS (SELECT 1 FROM ${pointsOn(datasets)})` : true;
  return MODELS.subject(
    control,
    {
      find,
      examples: "name, creation_time, tags.<key>, params.<key> and metrics.<key>",
      tiebreak: [
        { sql: CREATED.sql, descending: true },
        { sql: ID, descending: false },
      ],
    },
    sql`t.experiment_id IN ${list(experimentIds)} AND NOT t.is_deleted AND ${hasPoint}`,
  );
}

import { call, type Page, type Paged } from "./http.ts";

const RUNS = "/api/2.0/mlflow/runs";

type Entries<Value> = { key: string; value: Value }[];

interface WireRun {
  info: {
    run_id: string;
    run_name: string;
    experiment_id: string;
    status: string;
    start_time: number;
    end_time?: number;
  };
  data: { metrics: Entries<number | string>; params: Entries<string>; tags: Entries<string> };
}

export interface Run {
  id: string;
  name: string;
  experiment: string;
  state: string;
  startMs: number;
  durationMs?: number;
  metrics: Map<string, number>;
  params: Record<string, string>;
  tags: Record<string, string>;
}

export async function listRuns(
  experiment: string,
  page_token: string | undefined,
  signal: AbortSignal,
): Promise<Page<Run>> {
  const body = { experiment_ids: [experiment], max_results: 100, page_token };
  const reply = await call<Paged & { runs: WireRun[] }>(`${RUNS}/search`, { body, signal });
  return { items: reply.runs.map(toRun), next: reply.next_page_token };
}

export async function loadRun(run_id: string, signal: AbortSignal): Promise<Run> {
  return toRun((await call<{ run: WireRun }>(`${RUNS}/get`, { query: { run_id }, signal })).run);
}

function toRun({ info, data }: WireRun): Run {
  const texts = (entries: Entries<string>): Record<string, string> =>
    Object.fromEntries(entries.map(({ key, value }) => [key, value]));
  return {
    id: info.run_id,
    name: info.run_name || info.run_id,
    experiment: info.experiment_id,
    state: info.status,
    startMs: info.start_time,
    durationMs: info.end_time === undefined ? undefined : info.end_time - info.start_time,
    metrics: new Map(data.metrics.map(({ key, value }) => [key, Number(value)])),
    params: texts(data.params),
    tags: texts(data.tags),
  };
}

import { FORMS, measureIngest } from "./ingest.ts";
import { median, type Subject, timeMs } from "./subject.ts";
import { AGENT, requestMaker } from "./workloads.ts";

const TRACES = "/api/3.0/mlflow/traces";
const REPEATS = 200;
const SLOW_REPEATS = 5;

const COST_BY_MODEL = {
  experiment_ids: ["0"],
  view_type: "SPANS",
  metric_name: "total_cost",
  aggregations: [{ aggregation_type: "SUM" }],
  dimensions: ["span_model_name"],
  time_interval_seconds: 86_400,
};

function searchRequest(maxResults: number, pageToken?: string): object {
  const locations = [{ mlflow_experiment: { experiment_id: "0" } }];
  return { locations, max_results: maxResults, page_token: pageToken };
}

async function findAll(subject: Subject, filter = ""): Promise<string[]> {
  const ids: string[] = [];
  let token: string | undefined;
  do {
    const page = JSON.parse(
      await subject.call(`${TRACES}/search`, { ...searchRequest(500, token), filter }),
    );
    ids.push(...page.traces.map((info: { trace_id: string }) => info.trace_id));
    token = page.next_page_token;
  } while (token);
  return ids;
}

/** Reads everything back, since a fast ingest that drops spans is no result. */
export async function checkStored(subject: Subject, spansSent: number): Promise<void> {
  const ids = await findAll(subject);
  let stored = 0;
  while (ids.length > 0) {
    const query = ids.splice(0, 20).map((id) => `trace_ids=${id}`);
    const { traces } = JSON.parse(await subject.call(`${TRACES}/batchGet?${query.join("&")}`));
    for (const { spans } of traces) stored += spans.length;
  }
  if (stored !== spansSent) throw new Error(`${spansSent} spans were sent, ${stored} read back.`);
}

/** Times each other operation on a store of agent traces, and gives the rows of a table. */
export async function measureOperations(subject: Subject, seed: number): Promise<string[][]> {
  const { spansSent } = await measureIngest(subject, AGENT, "protobuf", seed);
  const ids = await findAll(subject);
  const rows: string[][] = [];
  const measure = async (
    name: string,
    run: (index: number) => Promise<unknown>,
    repeats = REPEATS,
  ): Promise<void> => {
    const before = await subject.meter();
    const times: number[] = [];
    for (let index = 0; index < repeats; index++) times.push(await timeMs(() => run(index)));
    const after = await subject.meter();
    const each = (key: keyof typeof after): string =>
      ((after[key] - before[key]) / repeats).toFixed(0);
    rows.push([
      name,
      median(times).toFixed(1),
      each("calls"),
      each("rowsRead"),
      each("rowsWritten"),
    ]);
  };
  const readOne = (index: number): Promise<unknown> =>
    subject.call(`${TRACES}/get?trace_id=${ids[index]}`);

  await measure("Read one trace", readOne);
  await measure("List 100 traces", () => subject.call(`${TRACES}/search`, searchRequest(100)));
  const search = (filter: string) => () => findAll(subject, filter);
  await measure("Filter on a session", search("session = 'none'"));
  await measure("Filter on a span, 100 found", () =>
    subject.call(`${TRACES}/search`, {
      ...searchRequest(100),
      filter: "span.type = 'TOOL' AND total_tokens > 100",
    }),
  );
  await measure("Search text that matches nothing", search("text ILIKE '%quokka%'"), SLOW_REPEATS);
  await measure(
    "Cost by model and day",
    () => subject.call(`${TRACES}/metrics`, COST_BY_MODEL),
    SLOW_REPEATS,
  );
  await measure("List 100 sessions", () => subject.call("/api/v1/sessions"));
  await measure("Write feedback", (index) =>
    subject.call(`${TRACES}/${ids[index]}/assessments`, {
      assessment: { assessment_name: "helpful", feedback: { value: true } },
    }),
  );

  console.log(await measureArchival(subject, spansSent));
  await checkStored(subject, spansSent);
  await measure("Read one archived trace", readOne);
  await measure("Search archived text", search("text ILIKE '%quokka%'"), SLOW_REPEATS);

  const nextRequest = requestMaker({ ...AGENT, tracesPerRequest: 1 }, seed + 1);
  const { encode, headers } = FORMS.protobuf;
  const bodies = Array.from({ length: REPEATS }, () => encode(JSON.stringify(nextRequest())));
  await measure("Ingest one trace", (index) => subject.call("/v1/traces", bodies[index], headers));
  return rows;
}

async function measureArchival(subject: Subject, spans: number): Promise<string> {
  const tag = { experiment_id: "0", key: "mlflow.trace.archiveNow", value: "{}" };
  await subject.call("/api/2.0/mlflow/experiments/set-experiment-tag", tag);
  const before = await subject.meter();
  let packs = 0;
  const elapsedMs = await timeMs(async () => {
    for (let more = true; more; ) {
      const report = JSON.parse(await subject.call("/api/v1/archive/run", {}));
      packs += report.packs;
      more = report.more;
    }
  });
  const after = await subject.meter();
  const freed = 100 * (1 - after.databaseBytes / before.databaseBytes);
  return (
    `Archival: ${spans} spans into ${packs} packs at ${((spans / elapsedMs) * 1000).toFixed(0)} spans/s, ` +
    `writing ${((after.rowsWritten - before.rowsWritten) / spans).toFixed(2)} rows a span ` +
    `and freeing ${freed.toFixed(0)}% of D1.\n`
  );
}

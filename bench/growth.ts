import { rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { DAY_MS, HOUR_MS } from "../src/model/time.ts";
import { printRange } from "../web/src/lib/time-range.ts";
import { launchChromium } from "./chromium.ts";
import { buildCommand, timeCommand } from "./command.ts";
import { measureIngest, measureOneRequest, sendAll } from "./ingest.ts";
import { measureOperations, type OperationFigures } from "./operations.ts";
import { GrpcSender } from "./subjects/grpc.ts";
import type { Http } from "./subjects/http.ts";
import { daily, search, TRACES } from "./subjects/mlflow-api.ts";
import { launchSpanloft, type Metered } from "./subjects/spanloft.ts";
import { type Operation, withSubject } from "./subjects/subject.ts";
import { printTable, progress } from "./table.ts";
import { CONTENT, countTrips, launchViewer, timePage } from "./viewer.ts";
import { AGENT, batchesOf, END_MS, LARGE_TRACE, START_MS } from "./workloads/index.ts";

const SIZES = [1_000_000, 10_000_000];
const REQUESTS_PER_PASS = 200;
/** India's days start at 18:30 UTC, which is within an hour. */
const INDIAN_DAYS = {
  time_interval_seconds: undefined,
  time_bucket_starts_ms: Array.from(
    { length: 31 },
    (_, day) => START_MS + day * DAY_MS - 5.5 * HOUR_MS,
  ),
};

/** The other requests that the viewer makes, and the filters that have to look at every trace. */
function viewerOperations(http: Http): Record<string, Operation> {
  const get = (path: string): Operation => ({ send: () => http.send(path), count: () => 1 });
  return {
    "List 100 sessions": get("/api/v1/sessions"),
    Status: get("/api/v1/status"),
    "Order by cost": search(http, "", ["cost DESC"]),
    "Filter on a tag that no trace has": search(http, "tag.release = 'none'"),
    "Filter on a span that no trace has": search(http, "span.name = 'none'"),
    "Filter on feedback that no trace has": search(http, "feedback.helpful = 'none'"),
    "Traces by state and day": daily(http, "TRACES.trace_count", ["COUNT"], ["trace_status"]),
    "Traces by user, the top 8": daily(http, "TRACES.trace_count", ["COUNT"], ["user"], {
      time_interval_seconds: undefined,
      top: 8,
      beside: ["total_cost", "unpriced_calls"],
    }),
    "Cost by user, the top 20": daily(http, "TRACES.total_cost", ["SUM"], ["user"], {
      time_interval_seconds: undefined,
      top: 20,
      beside: ["unpriced_calls"],
    }),
    "Latency percentiles by India's days": daily(
      http,
      "TRACES.latency",
      [50, 90, 99],
      [],
      INDIAN_DAYS,
    ),
    "Cost by model and India's days": daily(
      http,
      "SPANS.total_cost",
      ["SUM"],
      ["span_model_name"],
      INDIAN_DAYS,
    ),
    "Span latency percentiles by day": daily(http, "SPANS.latency", [50, 99], ["span_type"]),
    "Feedback by day": daily(http, "ASSESSMENTS.assessment_value", ["AVG"], ["assessment_name"]),
  };
}

interface Figures {
  /** The milliseconds of each measure that has no D1 figures. */
  writes: Map<string, number>;
  operations: Map<string, OperationFigures>;
  pages: Map<string, { ms: number; trips: number }>;
}

/** Sends 30 days of agent traces in the order of time, with passes between, and gives some IDs. */
async function fill(subject: Metered, size: number, seed: number): Promise<string[]> {
  const requests = Math.floor(size / AGENT.spansPerRequest);
  const traceIds: string[] = [];
  let sending: Promise<unknown> | undefined;
  let passing: Promise<unknown> | undefined;
  for (const batch of batchesOf({ ...AGENT, warmUps: 0, requests }, seed)) {
    await sending;
    if (traceIds.push(batch.last.traceId) % REQUESTS_PER_PASS === 0) {
      await passing;
      passing = subject.catchUp();
    }
    // The server stores this request while the next is made.
    sending = sendAll(subject, [batch]);
    await nextTurn();
  }
  await Promise.all([sending, passing]);
  await subject.catchUp();
  progress("Filled", size, "spans");
  // These are spread over the whole store, so that reads of one trace do not favour a part of it.
  const step = Math.floor(requests / 200);
  return traceIds.filter((_, index) => index % step === 0);
}

/**
 * All seeds lie on one cycle of random numbers. A large fill reaches the numbers of the seeds just
 * above its own, whose spans would then repeat its IDs. So these writes take seeds from below.
 */
async function timeWrites(subject: Metered, seed: number): Promise<Figures["writes"]> {
  const period: [number, number] = [END_MS - HOUR_MS, END_MS];
  const perRequest = async (http: Metered["http"], own: number): Promise<number> => {
    const { spansPerSecond } = await measureIngest({ ...subject, http }, AGENT, {
      seed: own,
      period,
    });
    return (AGENT.spansPerRequest * 1000) / spansPerSecond;
  };
  const grpc = new GrpcSender(subject.grpcUrl);
  return new Map([
    ["Ingest 512 spans", await perRequest(subject.http, seed - 2)],
    ["The same over gRPC", await perRequest(grpc, seed - 3).finally(() => grpc.close())],
    ["One eight-span request", await measureOneRequest(subject, seed - 4, period)],
  ]);
}

/** Times pages in Chromium. The overview's range ends within an hour, as one that ends now does. */
async function timePages(folder: string, traceIds: string[]): Promise<Figures["pages"]> {
  const endMs = END_MS - 1.5 * HOUR_MS;
  const overview = (days: number): string =>
    `/overview?range=${encodeURIComponent(printRange(endMs - days * DAY_MS + 2 * HOUR_MS, endMs))}`;
  const pages = [
    ["Traces", "/", CONTENT.list],
    ["Sessions", "/sessions", CONTENT.list],
    ["Overview of 7 days", overview(7), CONTENT.overview],
    ["Overview of 30 days", overview(30), CONTENT.overview],
    ["A trace of eight spans", `/traces/tr-${traceIds[0]}`, CONTENT.trace],
    ["A trace of 30,000 spans", `/traces/tr-${traceIds[1]}`, CONTENT.trace],
  ] as const;
  const [{ http, stop }, browser] = await Promise.all([launchViewer(folder), launchChromium()]);
  try {
    const figures: Figures["pages"] = new Map();
    for (const [name, path, content] of pages) {
      const ms = await timePage(browser, http.url + path, content);
      progress(name, ms, "ms");
      figures.set(name, { ms, trips: await countTrips(browser, http, path) });
    }
    return figures;
  } finally {
    await browser.close();
    await stop();
  }
}

async function printExports({ http }: Metered, folder: string): Promise<void> {
  await buildCommand();
  const destination = join(folder, "export");
  const rows: (string | number)[][] = [];
  for (const format of ["protobuf", "parquet"]) {
    const ms = await timeCommand(http.url, "export", destination, "--format", format);
    rows.push([`\`--format ${format}\``, ms / 1000]);
    rmSync(destination, { recursive: true });
  }
  printTable(["`export` of a million spans", "Seconds"], rows);
}

function measure(size: number, seed: number): Promise<Figures> {
  return withSubject(launchSpanloft, async (subject, folder) => {
    // The large trace is dated before the 30 days, so that it does not affect lists and charts.
    const large = [...batchesOf(LARGE_TRACE, seed - 1, [START_MS - DAY_MS, START_MS])];
    await sendAll(subject, large);
    const largeId = large[0]?.last.traceId as string;
    const traceIds = await fill(subject, size, seed);
    const compared = await subject.operations(traceIds);
    const others = {
      ...viewerOperations(subject.http),
      "Read a 30,000-span trace": {
        send: () => subject.http.send(`${TRACES}/get?trace_id=tr-${largeId}`),
        count: (answer: string) => JSON.parse(answer).trace.spans.length,
      },
    };
    const operations: Figures["operations"] = new Map();
    for (const some of [compared, others]) {
      // The links and the feedback written so far have dropped the digests of their traces' hours.
      await subject.catchUp();
      for (const entry of await measureOperations(subject, some)) operations.set(...entry);
    }
    const writes = await timeWrites(subject, seed);
    await subject.catchUp();
    if (size === SIZES[0]) await printExports(subject, folder);
    await subject.stop();
    return { writes, operations, pages: await timePages(folder, [traceIds[0] as string, largeId]) };
  });
}

/** Times the same things on two stores of the same 30 days, of which one has ten times the spans. */
export async function growth(seed: number): Promise<void> {
  const all: Figures[] = [];
  for (const size of SIZES) all.push(await measure(size, seed + size));
  const [small, large] = all as [Figures, Figures];

  const times = (before = 0, after = 0): number[] => [before, after, after / before];
  const heads = ["ms at a million spans", "At ten million", "Growth"];
  printTable(
    ["Operation", ...heads, "Rows read at a million", "At ten million", "Longest D1 call, ms"],
    [
      ...Array.from(large.writes, ([name, ms]) => [
        name,
        ...times(small.writes.get(name), ms),
        "",
        "",
        "",
      ]),
      ...Array.from(large.operations, ([name, { ms, cost }]) => {
        const before = small.operations.get(name);
        return [
          name,
          ...times(before?.ms, ms),
          before?.cost?.rowsRead,
          cost?.rowsRead,
          cost?.longestCallMs,
        ];
      }),
    ],
  );
  printTable(
    ["The viewer's page", ...heads, "Calls in a row at a million", "At ten million"],
    Array.from(large.pages, ([name, { ms, trips }]) => {
      const before = small.pages.get(name);
      return [name, ...times(before?.ms, ms), before?.trips, trips];
    }),
  );
}

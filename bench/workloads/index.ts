import { gzipSync } from "node:zlib";
import { protobufFromJson } from "../../src/otlp/from-json.ts";
import { recorded } from "./recorded.ts";
import { type JsonSpan, Recorder, requestJson } from "./recorder.ts";
import { agent, document, retrieval, type Shape, steps } from "./shapes.ts";

export const START_MS = Date.UTC(2026, 11, 1);
export const END_MS = Date.UTC(2026, 11, 31);

const PROTOBUF = { "content-type": "application/x-protobuf" };

export const FORMS = {
  protobuf: { encode: protobufFromJson, headers: PROTOBUF },
  gzipped: {
    encode: (json: string): Buffer => gzipSync(protobufFromJson(json)),
    headers: { ...PROTOBUF, "content-encoding": "gzip" },
  },
  JSON: {
    encode: (json: string): Buffer => Buffer.from(json),
    headers: { "content-type": "application/json" },
  },
};

export interface Workload {
  name: string;
  shape: Shape;
  form: keyof typeof FORMS;
  spansPerRequest: number;
  /**
   * How many requests are sent first without being timed, so that the server's code is compiled.
   */
  warmUps: number;
  requests: number;
  /** How many traces are under way at once, so that their spans are mixed. The default is one. */
  tracesAtOnce?: number;
}

const BULK = { form: "protobuf", spansPerRequest: 512, warmUps: 2, requests: 16 } as const;

export const AGENT: Workload = {
  ...BULK,
  name: "Agent traces",
  shape: agent([2, 2, 0]),
  warmUps: 8,
  requests: 32,
};

export const ONE_TRACE: Workload = { ...AGENT, spansPerRequest: 8, warmUps: 50, requests: 100 };

export const LARGE_TRACE: Workload = {
  ...BULK,
  name: "One 30,000-span trace",
  shape: steps(30_000),
  spansPerRequest: 500,
  warmUps: 0,
  requests: 60,
};

export const RETRIEVAL: Workload = { ...BULK, name: "Retrieval traces", shape: retrieval };

/** A batching exporter of a busy app sends each trace in parts, over about three requests. */
export const MIXED: Workload = {
  ...AGENT,
  ...BULK,
  name: "Agent traces, 200 under way at once",
  tracesAtOnce: 200,
};

/** In these chats, the repeated history grows larger than gzip's 32 KB window. */
export const CHATS: Workload = {
  ...BULK,
  name: "64-span chats",
  shape: agent([...Array(31).fill(1), 0]),
  requests: 6,
};

export const DOCUMENTS: Workload = {
  ...BULK,
  name: "1 MB spans, four a request",
  shape: document(1e6),
  spansPerRequest: 4,
};

export const OTHER_WORKLOADS: Workload[] = [
  { ...AGENT, ...BULK, name: "Agent traces, gzipped", form: "gzipped" },
  { ...AGENT, ...BULK, name: "Agent traces, JSON", form: "JSON" },
  MIXED,
  { ...BULK, name: "Recordings of real frameworks", shape: recorded(), warmUps: 8 },
  RETRIEVAL,
  { ...BULK, name: "Tiny spans", shape: steps(16) },
  CHATS,
  DOCUMENTS,
  {
    ...LARGE_TRACE,
    name: "One 30,000-span trace, five a request",
    spansPerRequest: 5,
    requests: 6000,
  },
];

export interface Batch {
  body: Buffer;
  headers: Record<string, string>;
  spanCount: number;
  last: JsonSpan;
}

/** The requests of a workload, warm-ups first, with their traces spread evenly over the period. */
export function* batchesOf(
  { shape, form, spansPerRequest, warmUps, requests, tracesAtOnce = 1 }: Workload,
  seed: number,
  [fromMs, toMs] = [START_MS, END_MS],
): Generator<Batch> {
  const recorder = new Recorder(seed);
  const { encode, headers } = FORMS[form];
  const msPerSpan = (toMs - fromMs) / ((warmUps + requests) * spansPerRequest);
  /** The spans that each trace under way has yet to send, the next one last. */
  const underWay: JsonSpan[][] = [];
  let sent = 0;
  function nextSpan(): JsonSpan {
    const at = tracesAtOnce > 1 ? Math.floor(recorder.random() * tracesAtOnce) : 0;
    if (!underWay[at]?.length) {
      recorder.begin(fromMs + Math.floor(sent * msPerSpan));
      underWay[at] = shape(recorder).reverse();
    }
    sent++;
    return underWay[at].pop() as JsonSpan;
  }
  for (let request = 0; request < warmUps + requests; request++) {
    const spans = Array.from({ length: spansPerRequest }, nextSpan);
    // A request has its spans grouped by their source.
    const lastSource = [...new Set(spans.map(({ source }) => source))].at(-1);
    const last = spans.findLast(({ source }) => source === lastSource) as JsonSpan;
    yield { body: encode(requestJson(spans)), headers, spanCount: spans.length, last };
  }
}

import { gzipSync } from "node:zlib";
import { protobufFromJson } from "../src/otlp/from-json.ts";
import { type Subject, timeMs } from "./subject.ts";
import { requestMaker, spansPerRequest, type Workload } from "./workloads.ts";

export const FORMS = {
  protobuf: { encode: protobufFromJson, headers: { "content-type": "application/x-protobuf" } },
  "gzipped protobuf": {
    encode: (json: string) => gzipSync(protobufFromJson(json)),
    headers: { "content-type": "application/x-protobuf", "content-encoding": "gzip" },
  },
  JSON: {
    encode: (json: string) => Buffer.from(json),
    headers: { "content-type": "application/json" },
  },
};

export type Form = keyof typeof FORMS;

export interface IngestFigures {
  sentBytes: number;
  spansPerSecond: number;
  databaseBytes: number;
  rowsWritten: number;
}

/** Untimed, so that the code is compiled before the clock starts. */
const WARM_UP_SHARE = 0.25;

/** Sends requests one after another. All figures but the speed are for one span. */
export async function measureIngest(
  subject: Subject,
  workload: Workload,
  form: Form,
  seed: number,
): Promise<IngestFigures & { spansSent: number }> {
  const { encode, headers } = FORMS[form];
  const nextRequest = requestMaker(workload, seed);
  const bodies = (count: number): Buffer[] =>
    Array.from({ length: count }, () => encode(JSON.stringify(nextRequest())));
  const send = async (all: Buffer[]): Promise<void> => {
    for (const body of all) await subject.call("/v1/traces", body, headers);
  };
  const warmUp = bodies(Math.ceil(workload.requests * WARM_UP_SHARE));
  const timed = bodies(workload.requests);

  await send(warmUp);
  const before = await subject.meter();
  const elapsedMs = await timeMs(() => send(timed));
  const after = await subject.meter();

  const spans = timed.length * spansPerRequest(workload);
  return {
    sentBytes: timed.reduce((sum, body) => sum + body.length, 0) / spans,
    spansPerSecond: (spans / elapsedMs) * 1000,
    databaseBytes: (after.databaseBytes - before.databaseBytes) / spans,
    rowsWritten: (after.rowsWritten - before.rowsWritten) / spans,
    spansSent: spans + warmUp.length * spansPerRequest(workload),
  };
}

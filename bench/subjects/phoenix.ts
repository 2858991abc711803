import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../free-port.ts";
import { START_MS } from "../workloads/index.ts";
import { Python } from "./python.ts";
import type { Operation, Subject } from "./subject.ts";

const PROJECT = "/v1/projects/default";

interface Listing {
  data: { attributes: Record<string, string> }[];
}

export async function launchPhoenix(folder: string): Promise<Subject> {
  const python = new Python("phoenix", "bench/python/requirements-phoenix.txt");
  const sqlite = python.sqlite(join(folder, "phoenix.db"));
  const port = await freePort();
  const env = {
    PHOENIX_HOST: "127.0.0.1",
    PHOENIX_PORT: String(port),
    PHOENIX_GRPC_PORT: String(await freePort()),
    PHOENIX_WORKING_DIR: folder,
  };
  const { http, stop } = await python.serve(["phoenix", "serve"], {
    port,
    healthPath: "/healthz",
    env,
  });
  const spans = (query: string): Promise<Listing> => http.json(`${PROJECT}/spans?${query}`);
  const listing = (send: Operation["send"]): Operation => ({
    send,
    count: (answer) => JSON.parse(answer).data.length,
  });
  const traces = (query: string): Operation =>
    listing(() => http.send(`${PROJECT}/traces?limit=100&${query}`));

  return {
    http,
    stop,
    takesJson: false,
    // Phoenix stores spans in order of arrival, so once the last can be read, all are stored.
    async untilReadable({ spanId }, pollMs) {
      while ((await spans(`span_id=${spanId}`)).data.length === 0) await sleep(pollMs);
    },
    countSpans: () => sqlite.value("SELECT count(*) FROM spans"),
    databaseBytes: sqlite.bytes,
    async operations(traceIds) {
      await sqlite.analyze();
      const idAt = (index: number): string => traceIds[index % traceIds.length] as string;
      const [root] = (await spans(`trace_id=${idAt(0)}&parent_id=null`)).data;
      const feedback = (index: number): object => ({
        trace_id: idAt(index),
        name: "helpful",
        annotator_kind: "HUMAN",
        result: { score: 1 },
        identifier: String(index),
      });
      return {
        "Read one trace": listing((index) => http.send(`${PROJECT}/spans?trace_id=${idAt(index)}`)),
        "List 100 traces": traces(""),
        "Filter on time": traces(`end_time=${new Date(START_MS + 2 * 86_400_000).toISOString()}`),
        "Filter on a session": traces(`session_identifier=${root?.attributes["session.id"]}`),
        "Filter on errors": traces("error=true"),
        "Write feedback": listing((index) =>
          http.send("/v1/trace_annotations?sync=true", { data: [feedback(index)] }),
        ),
      };
    },
  };
}

// A real server, and clients that hang up on it or keep it waiting.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { bundle } from "../../cli/project.ts";
import { startServer } from "../../cli/server.ts";
import { PROTOBUF, TRACES } from "./client.ts";
import { clientOf, scratchFolder } from "./launch.ts";
import { encodeRequest } from "./proto.ts";
import { request, span, traceId } from "./spans.ts";

export const MiB = 2 ** 20;

const script = await bundle("bench/slow-d1-worker.ts");

export const bodyOfSize = (bytes, trace) =>
  encodeRequest(request([span({ trace, attributes: { text: "x".repeat(bytes) } })]));

export async function until(isDone) {
  while (!(await isDone())) await sleep(20);
}

export async function serveRudeClients() {
  const server = await startServer({ script, port: 0, dataDir: scratchFolder(), variables: {} });
  onTestFinished(() => server.stop());
  const { host, hostname, port } = new URL(server.url);
  const api = clientOf(server.url);

  /** A socket that has sent the head of a request, and reads nothing until it is told to. */
  async function open(method, path, headers = {}) {
    const socket = connect(Number(port), hostname).on("error", () => {});
    onTestFinished(() => socket.destroy());
    await once(socket, "connect");
    const lines = Object.entries({ host, ...headers }).map((header) => header.join(": "));
    socket.write([`${method} ${path} HTTP/1.1`, ...lines, "", ""].join("\r\n"));
    return socket;
  }

  return {
    url: server.url,
    api,
    /** Announces `length` bytes, and sends only these. */
    async upload(bytes, length, headers = {}) {
      const head = { ...PROTOBUF, "content-length": length, ...headers };
      const socket = await open("POST", "/v1/traces", head);
      await new Promise((sent) => socket.write(bytes, sent));
      return socket;
    },
    /** Asks for a trace, and stops reading once its answer has begun. */
    async download(trace) {
      const socket = await open("GET", `${TRACES}/get?trace_id=tr-${traceId(trace)}`);
      await once(socket, "readable");
      return socket;
    },
    /** Stores a trace of 24 MB, which no connection's buffers can take whole. */
    async storeLarge(trace) {
      const attributes = { text: "x".repeat(MiB) };
      await api.send(
        Array.from({ length: 24 }, (_, id) => span({ trace, id: id + 1, attributes })),
      );
    },
    statusOf: async (bytes, trace) => (await api.post(bodyOfSize(bytes, trace), PROTOBUF)).status,
  };
}

// Clients that stall, drip or come all at once. The server's own waits make these tests long.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../cli/project.ts";
import { PROTOBUF } from "../support/client.ts";
import { bodyOfSize, MiB, serveRudeClients } from "../support/rude-clients.ts";

/** Runs the stock Python exporter, and gives how many of its 200 spans the server then has. */
async function exportedSpans({ url, api }) {
  const { stdout } = await promisify(execFile)(
    join(ROOT, ".tools/python/bin/python"),
    [join(import.meta.dirname, "export_spans.py")],
    { env: { OTEL_EXPORTER_OTLP_ENDPOINT: url } },
  );
  return (await api.trace(stdout.trim())).spans.length;
}

const RUDENESS = {
  async "readers that hang up"({ storeLarge, download }) {
    await storeLarge(1);
    for (let reader = 0; reader < 4; reader++) (await download(1)).destroy();
  },
  async "readers that stall"({ storeLarge, download }) {
    await storeLarge(1);
    for (let reader = 0; reader < 6; reader++) await download(1);
  },
  async "uploads that are only announced"({ upload }) {
    for (const size of [32, 16]) await upload(Buffer.alloc(1), size * MiB);
  },
  async "uploads that stall near their end"({ upload }) {
    for (const size of [31, 16, 15]) await upload(Buffer.alloc(size * MiB), 32 * MiB);
  },
  async "uploads that drip"({ upload }) {
    for (const size of [24, 15, 15]) {
      const socket = await upload(Buffer.alloc(size * MiB), 32 * MiB);
      const dripping = setInterval(() => socket.write(Buffer.alloc(MiB / 16)), 250);
      onTestFinished(() => clearInterval(dripping));
    }
  },
  async "900 uploads that stall at their start"({ upload }) {
    await Promise.all(Array.from({ length: 900 }, () => upload(Buffer.alloc(40_000), 200_000)));
  },
};

test.each(Object.keys(RUDENESS))("Python's exporter loses no span beside %s", async (name) => {
  const server = await serveRudeClients();
  await RUDENESS[name](server);
  expect(await exportedSpans(server)).toBe(200);
  expect(await server.statusOf(30 * MiB, 2)).toBe(200);
});

test("a stalled client is cut off even when nobody needs its memory", async () => {
  const { storeLarge, download, upload } = await serveRudeClients();
  await storeLarge(1);
  const reader = await download(1);
  const sender = await upload(Buffer.alloc(1), 1000);
  const [answer] = await once(sender, "data");
  expect(String(answer)).toMatch(/^HTTP\/1.1 503/);
  // The answer ends without the empty chunk that would mark it as whole.
  expect((await text(reader)).endsWith("\r\n0\r\n\r\n")).toBe(false);
}, 60_000);

test("more bodies than fit in memory at once wait their turn, and all are stored", async () => {
  const { api } = await serveRudeClients();
  const headers = { ...PROTOBUF, "x-d1-delay": "20" };
  const bodies = Array.from({ length: 24 }, (_, index) => bodyOfSize(3 * MiB, index + 1));
  const replies = await Promise.all(bodies.map((body) => api.post(body, headers)));
  expect(replies.map(({ status }) => status)).toEqual(bodies.map(() => 200));
  expect(await api.find("")).toHaveLength(24);
});

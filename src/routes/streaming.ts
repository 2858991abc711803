import type { Lease } from "../memory/lease.ts";
import { describeForLog } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import { sumOf } from "../model/lists.ts";
import type { AppContext } from "./context.ts";

const HELD_BYTES = 8 * MiB;
/**
 * A response up to this size fits in the buffers of the connection, so it never waits for the
 * client.
 */
const UNPACED_BYTES = 32 * KiB;

/**
 * Responds with what a generator yields. The first `HELD_BYTES` are gathered before anything is
 * sent, so that a failure to read storage still gets its error status. The rest of a larger
 * response is read while it is sent, and a failure there can only break the connection.
 */
export async function respondInChunks(
  c: AppContext,
  chunks: AsyncGenerator<Uint8Array>,
  contentType = "application/json",
): Promise<Response> {
  const init = { headers: { "content-type": contentType } };
  const held: Uint8Array[] = [];
  for (let size = 0; size < HELD_BYTES; ) {
    const { done, value } = await chunks.next();
    if (done) return respondWhole(c, held, init);
    held.push(value);
    size += value.length;
    await c.var.storage.lease.hold("answer", size);
  }
  return new Response(send(c, new IdentityTransformStream(), held, chunks), init);
}

/**
 * Responds with bytes that are all in memory, and counts that memory until the client has read
 * them.
 */
export function respondWhole(c: AppContext, chunks: Uint8Array[], init: ResponseInit): Response {
  const size = sumOf(chunks, (chunk) => chunk.length);
  if (size <= UNPACED_BYTES) {
    c.set("sending", Promise.resolve());
    return new Response(Buffer.concat(chunks), init);
  }
  c.var.storage.lease.countOnly("answer", size);
  return new Response(send(c, new FixedLengthStream(size), chunks), init);
}

/** Sends an ordinary `Response` through `respondWhole`, so that its memory is counted too. */
export async function paceResponse(c: AppContext): Promise<void> {
  const { res } = c;
  if (res.body === null) return;
  const body = new Uint8Array(await res.arrayBuffer());
  // Hono would otherwise copy the old response's headers onto the new.
  c.res = undefined;
  c.res = respondWhole(c, [body], { status: res.status, headers: res.headers });
}

/**
 * Gives a response's body, and writes to it in the background. We push the bytes, because a stream
 * that the runtime pulls from is never told that its client has disconnected.
 */
function send(
  c: AppContext,
  { readable, writable }: IdentityTransformStream,
  held: Uint8Array[],
  rest?: AsyncGenerator<Uint8Array>,
): ReadableStream | null {
  if (c.req.method === "HEAD") return null;
  const writer = writable.getWriter();
  const sending = pump(c.var.storage.lease, writer, held, rest).catch((error) => {
    const reason = `A response was cut short: ${describeForLog(error)}`;
    console.error(reason);
    // The abort is not awaited, because it would wait for a write that the client may never read.
    writer.abort(new Error(reason)).catch(() => {});
  });
  c.set("sending", sending);
  return readable;
}

async function pump(
  lease: Lease,
  writer: WritableStreamDefaultWriter,
  held: Uint8Array[],
  rest?: AsyncGenerator<Uint8Array>,
): Promise<void> {
  const write = async (chunk: Uint8Array): Promise<void> => {
    for (let at = 0; at < chunk.length; at += limits.pieceBytes) {
      await lease.awaitClient(writer.write(chunk.subarray(at, at + limits.pieceBytes)));
    }
  };
  for (const chunk of held) await write(chunk);
  held.length = 0;
  lease.count("answer", 0);
  for await (const chunk of rest ?? []) await write(chunk);
  await lease.awaitClient(writer.close());
}

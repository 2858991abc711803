import type { Lease } from "../memory/lease.ts";
import { describeForLog } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import { sumOf } from "../model/lists.ts";
import type { AppContext } from "./context.ts";

const HELD_BYTES = 8 * MiB;
/** A connection's own buffers take this much at once, whether or not the client reads. */
const UNPACED_BYTES = 32 * KiB;

/**
 * Holds back the start of a response, so that a failure to read storage still gets its status.
 * Only a larger response is read as it is sent, and a failure then breaks the connection.
 */
export async function respondWith(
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

/** Keeps the answer's memory counted until the client has taken it. */
export function respondWhole(c: AppContext, chunks: Uint8Array[], init: ResponseInit): Response {
  const size = sumOf(chunks, (chunk) => chunk.length);
  if (size <= UNPACED_BYTES) {
    c.set("sending", Promise.resolve());
    return new Response(Buffer.concat(chunks), init);
  }
  c.var.storage.lease.countOnly("answer", size);
  return new Response(send(c, new FixedLengthStream(size), chunks), init);
}

/** Does the same for the answer of a handler that made an ordinary `Response`. */
export async function pace(c: AppContext): Promise<void> {
  const { res } = c;
  if (res.body === null) return;
  const body = new Uint8Array(await res.arrayBuffer());
  // Hono would otherwise copy the old response's headers onto the new.
  c.res = undefined;
  c.res = respondWhole(c, [body], { status: res.status, headers: res.headers });
}

/** Writes from a task of its own, because a stream that is pulled is not told when its client goes. */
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
    // Not awaited, as it would wait for a write that the client may never take.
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

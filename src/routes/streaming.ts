import { describeForLog } from "../fault.ts";
import { MiB } from "../limits.ts";
import type { AppContext } from "./context.ts";

const HELD_BYTES = 8 * MiB;

/**
 * Holds back the start of a response, so that a failure to read storage still gets its status.
 * Only a larger response is streamed, and a failure then breaks the connection.
 */
export async function respondWith(
  c: AppContext,
  chunks: AsyncGenerator<Uint8Array>,
  contentType: string,
): Promise<Response> {
  const headers = { "content-type": contentType };
  const held: Uint8Array[] = [];
  for (let size = 0; size < HELD_BYTES; ) {
    const { done, value } = await chunks.next();
    if (done) return new Response(Buffer.concat(held), { headers });
    held.push(value);
    size += value.length;
  }
  const { lease } = c.var.services;
  c.set("isStreaming", true);
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      try {
        const chunk = held.shift() ?? (await chunks.next()).value;
        if (chunk) return controller.enqueue(chunk);
        controller.close();
      } catch (error) {
        controller.error(new Error(`A response was cut short: ${describeForLog(error)}`));
      }
      lease.release();
    },
    cancel: () => lease.release(),
  });
  return new Response(stream, { headers });
}

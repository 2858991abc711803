import worker from "../src/index.ts";
import type { Env } from "../src/model/settings.ts";
import { watchD1 } from "./watch-d1.ts";

/**
 * Only the first few D1 calls pause. A pause takes seconds, and later calls repeat the same work.
 */
const PAUSED_CALLS = 4;

// This is Spanloft with pauses, for measuring its memory. Before and after a D1 call, which is when
// it holds the most, it fetches the address in the `x-probe` header and waits for the answer.
export default {
  async fetch(request, env, ctx) {
    const probe = async (): Promise<unknown> => fetch(request.headers.get("x-probe") as string);
    let calls = 0;
    const DB = watchD1(env.DB, async (_queries, run) => {
      const pauses = calls++ < PAUSED_CALLS;
      if (pauses) await probe();
      const results = await run();
      if (pauses) await probe();
      return results;
    });
    const response = await worker.fetch(request, { ...env, DB }, ctx);
    await probe();
    return response;
  },
} satisfies ExportedHandler<Env>;

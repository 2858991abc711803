import worker from "../src/index.ts";
import type { Env } from "../src/model/settings.ts";
import { watchD1 } from "./watch-d1.ts";

/** Each pause takes seconds, and later calls repeat the work of these. */
const PAUSED_CALLS = 4;

// Stops around its D1 calls, where it holds the most, until the address in `x-probe` answers.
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

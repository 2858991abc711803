import worker from "../src/index.ts";
import type { Env } from "../src/model/settings.ts";
import { watchDatabases } from "./watch-d1.ts";

let callsUnderWay = 0;
/** The most calls of which each began after the one before had ended. */
let longestChain = 0;

// This is Spanloft with a slow D1. Each D1 call first waits for the milliseconds in the request's
// `x-d1-delay` header. `/d1-calls` answers with the number of calls that are under way, and
// `/d1-chain` with the longest chain since it was last asked.
export default {
  fetch(request, env, ctx) {
    if (request.url.endsWith("/d1-calls")) return Response.json(callsUnderWay);
    if (request.url.endsWith("/d1-chain")) {
      const answer = Response.json(longestChain);
      longestChain = 0;
      return answer;
    }
    const delayMs = Number(request.headers.get("x-d1-delay"));
    const slowed = watchDatabases(env, async (_queries, run) => {
      const place = longestChain + 1;
      callsUnderWay++;
      if (delayMs > 0) await scheduler.wait(delayMs);
      return run().finally(() => {
        callsUnderWay--;
        longestChain = Math.max(longestChain, place);
      });
    });
    return worker.fetch(request, slowed, ctx);
  },
} satisfies ExportedHandler<Env>;

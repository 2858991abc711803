import worker from "../src/index.ts";
import type { Env } from "../src/model/settings.ts";
import { watchD1 } from "./watch-d1.ts";

let callsUnderWay = 0;

// This is Spanloft with a slow D1. Each D1 call first waits for the milliseconds in the request's
// `x-d1-delay` header. `/d1-calls` answers with the number of calls that are under way.
export default {
  fetch(request, env, ctx) {
    if (request.url.endsWith("/d1-calls")) return Response.json(callsUnderWay);
    const DB = watchD1(env.DB, async (_queries, run) => {
      callsUnderWay++;
      await scheduler.wait(Number(request.headers.get("x-d1-delay")));
      return run().finally(() => callsUnderWay--);
    });
    return worker.fetch(request, { ...env, DB }, ctx);
  },
} satisfies ExportedHandler<Env>;

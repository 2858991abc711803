import { runPass } from "./archive/pass.ts";
import { describeForLog } from "./model/fault.ts";
import type { Env } from "./model/settings.ts";
import { app } from "./routes/app.ts";

export default {
  fetch: app.fetch,

  async scheduled(_controller, env): Promise<void> {
    try {
      await runPass(env);
    } catch (error) {
      // Thrown again so that the run shows as failed, in words that are safe to log.
      throw new Error(`The archive pass failed: ${describeForLog(error)}`);
    }
  },
} satisfies ExportedHandler<Env>;

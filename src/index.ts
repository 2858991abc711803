import { describeForLog } from "./fault.ts";
import { app } from "./routes/app.ts";
import { runArchivePass } from "./services.ts";
import type { Env } from "./settings.ts";

export default {
  fetch: app.fetch,

  async scheduled(_controller, env): Promise<void> {
    try {
      await runArchivePass(env);
    } catch (error) {
      // Thrown again so that the run shows as failed, in words that are safe to log.
      throw new Error(`The archive pass failed: ${describeForLog(error)}`);
    }
  },
} satisfies ExportedHandler<Env>;

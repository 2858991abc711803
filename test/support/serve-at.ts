// The command, with the Worker's clock set to CLOCK_MS as it starts. The clock runs on from there.
import { bundle } from "../../cli/project.ts";
import { run } from "../../cli/run.ts";

const offsetMs = Number(process.env.CLOCK_MS) - Date.now();
const setClock = `{
  const { now } = Date;
  globalThis.Date = class extends Date {
    static now = () => now() + ${offsetMs};
    constructor(...args) {
      super(...(args.length > 0 ? args : [Date.now()]));
    }
  };
}`;

await run(process.argv.slice(2), {
  isCheckout: false,
  load: async () => ({ script: setClock + (await bundle()) }),
});

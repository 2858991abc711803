import { costOf, type Meter } from "./metered.ts";
import type { Operation, Subject } from "./subjects/subject.ts";
import { progress } from "./table.ts";
import { median, repeat } from "./timing.ts";

export interface OperationFigures {
  ms: number;
  found: number;
  /** The average cost of one run of the operation, and the longest D1 call of any run. */
  cost: Pick<Meter, "calls" | "rowsRead" | "rowsWritten" | "longestCallMs"> | undefined;
}

const WARM_UP = { count: 100, forMs: 700 };
const TIMED = { count: 200, forMs: 2000 };

export async function measureOperations(
  subject: Subject,
  operations: Record<string, Operation>,
): Promise<Map<string, OperationFigures>> {
  const figures = new Map<string, OperationFigures>();
  for (const [name, { send, count }] of Object.entries(operations)) {
    const startMs = performance.now();
    const found = count((await send(0)).toString());
    if (performance.now() - startMs < WARM_UP.forMs) await repeat(send, WARM_UP);
    let times: number[] = [];
    const total = await costOf(subject.meter, async () => {
      times = await repeat(send, TIMED);
    });
    const cost = total && {
      calls: total.calls / times.length,
      rowsRead: total.rowsRead / times.length,
      rowsWritten: total.rowsWritten / times.length,
      longestCallMs: total.longestCallMs,
    };
    progress(name, median(times), "ms");
    figures.set(name, { ms: median(times), found, cost });
  }
  return figures;
}

import { sumOf } from "../group.ts";
import type { Row } from "../store/database.ts";
import type { Companion } from "../store/query/search.ts";
import { memoryFor, usualWeight } from "../store/trace-weights.ts";
import { decodeTraces, isTraceRow, type StoredTrace, selectTracesSql } from "../store/traces.ts";

/** Takes a page's traces from the calls that find them, as long as their weight is ordinary. */
export class TraceCompanion implements Companion {
  readonly found = new Map<string, StoredTrace>();
  private weight = 0;

  constructor(private readonly limit: number) {}

  get mostMemory(): number {
    return memoryFor(this.limit, usualWeight(this.limit));
  }

  get memory(): number {
    return memoryFor(this.found.size, this.weight);
  }

  readonly around = (query: string): string =>
    selectTracesSql(query, String(usualWeight(this.limit) - this.weight));

  readonly take = (rows: Row[]): Row[] => {
    const own = rows.filter(isTraceRow);
    if (own[0]?.packed === null) return own;
    this.weight += sumOf(own, (row) => Number(row.weight));
    for (const trace of decodeTraces(rows)) this.found.set(trace.traceId, trace);
    return own;
  };
}

import type { SpanSummary } from "../model/span.ts";

type Call = Pick<
  SpanSummary,
  "spanId" | "name" | "startNs" | "endNs" | "responseHash" | "inputTokens" | "outputTokens"
>;

/**
 * Finds the calls that are a second record of another. Two instrumentations do not always nest:
 * LiteLLM's autolog writes its span beside that of the OpenAI client which it calls. Such records
 * have the same response ID and counts, overlap in time, and differ in name. The inner one stays.
 */
export function findRepeats<C extends Call>(calls: C[]): Set<C> {
  const repeats = new Set<C>();
  const identified = calls.filter((call) => call.responseHash !== null);
  const byResponse = Map.groupBy(
    identified,
    (call) => `${call.responseHash} ${call.inputTokens} ${call.outputTokens}`,
  );
  for (const sameResponse of byResponse.values()) {
    if (sameResponse.length === 1) continue;
    for (const overlapping of overlappingRuns(sameResponse)) {
      // Records of one name are separate calls, as when a stub always answers with the same ID.
      const byName = [...Map.groupBy(overlapping, (call) => call.name).values()];
      const kept = byName.reduce((a, b) => (b.length >= a.length ? b : a));
      for (const call of byName.filter((group) => group !== kept).flat()) repeats.add(call);
    }
  }
  return repeats;
}

/** Each run is in order from the outermost to the innermost. */
function* overlappingRuns<C extends Call>(calls: C[]): Generator<C[]> {
  const sorted = calls.toSorted(
    (a, b) =>
      Number(a.startNs - b.startNs) || Number(b.endNs - a.endNs) || (a.spanId < b.spanId ? -1 : 1),
  );
  let run: C[] = [];
  let runEndNs = 0n;
  for (const call of sorted) {
    if (run.length > 0 && call.startNs >= runEndNs) {
      yield run;
      run = [];
    }
    run.push(call);
    if (call.endNs > runEndNs) runEndNs = call.endNs;
  }
  yield run;
}

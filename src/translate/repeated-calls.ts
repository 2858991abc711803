import type { SpanSummary } from "../model/span.ts";

type Call = Pick<
  SpanSummary,
  "spanId" | "name" | "startNs" | "endNs" | "responseHash" | "inputTokens" | "outputTokens"
>;

/**
 * Finds the spans that record a model call which another span records too. The two are not always
 * parent and child: LiteLLM's autolog writes its span beside that of the OpenAI client which it
 * calls. Such spans have the same response ID and token counts, overlap in time, and differ in
 * name. The one that lies within the other in time is kept, and the other is returned.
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
      // Spans with the same name are separate calls, as when a stub always answers with one ID.
      const byName = [...Map.groupBy(overlapping, (call) => call.name).values()];
      const kept = byName.reduce((a, b) => (b.length >= a.length ? b : a));
      for (const call of byName.filter((group) => group !== kept).flat()) repeats.add(call);
    }
  }
  return repeats;
}

/** Groups calls that overlap in time. Each group is ordered from the outermost to the innermost. */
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

import { limits } from "../../src/model/limits.ts";
import type { ValueMap } from "../../src/otlp/value.ts";
import { printValue } from "../../src/otlp/value-json.ts";

const ROUND_CHARS = limits.traceInfoBodyBytes / 8;

const idOf = (assessment: ValueMap): unknown => assessment.get("assessment_id");

/**
 * Splits the assessments that `stored` lacks into rounds, each to be sent as one request, in order.
 * An assessment can override only one that is already stored, so it goes in a later round than that
 * one. A round also stays within the server's limits on a request.
 */
export function inRounds(all: ValueMap[], stored: ValueMap[]): ValueMap[][] {
  const storedIds = new Set(stored.map(idOf));
  const rounds: ValueMap[][] = [];
  let chars = 0;
  for (const assessment of overriddenFirst(mendChains(all))) {
    if (storedIds.has(idOf(assessment))) continue;
    const round = rounds.at(-1);
    const size = printValue(assessment).length;
    chars += size;
    const fits = round && round.length < limits.batchItems && chars <= ROUND_CHARS;
    if (fits && !round.some((each) => idOf(each) === assessment.get("overrides"))) {
      round.push(assessment);
    } else {
      rounds.push([assessment]);
      chars = size;
    }
  }
  return rounds;
}

/**
 * Repairs chains of overrides from which an assessment was deleted, since the server refuses an
 * override of something that it does not have. If C overrode B, B overrode A, and B was deleted,
 * then C is made to override A, so that A does not become valid again. Without an A, C overrides
 * nothing.
 */
function mendChains(all: ValueMap[]): ValueMap[] {
  const ids = new Set(all.map(idOf));
  const overridden = new Set<unknown>(all.map((each) => each.get("overrides")));
  return all.map((assessment) => {
    if (!assessment.get("overrides") || ids.has(assessment.get("overrides"))) return assessment;
    const earlier = all.findLast(
      (each, index) =>
        index < all.indexOf(assessment) &&
        each.get("valid") === false &&
        each.get("assessment_name") === assessment.get("assessment_name") &&
        !overridden.has(idOf(each)),
    );
    if (earlier) overridden.add(idOf(earlier));
    return new Map(assessment).set("overrides", earlier?.get("assessment_id") ?? "");
  });
}

function overriddenFirst(all: ValueMap[]): ValueMap[] {
  const byId = new Map(all.map((each) => [idOf(each), each]));
  const seen = new Set<ValueMap>();
  const withEarlier = (assessment: ValueMap | undefined): ValueMap[] => {
    if (assessment === undefined || seen.has(assessment)) return [];
    seen.add(assessment);
    const overrides = assessment.get("overrides");
    return [...withEarlier(overrides ? byId.get(overrides) : undefined), assessment];
  };
  return all.flatMap(withEarlier);
}

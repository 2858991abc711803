import type { ContentTest } from "../../search/content.ts";
import { mayHoldPhrases } from "../contents.ts";

// SQL decides most conditions. For a pattern, or a condition on content, it narrows the rows and
// selects what the Worker needs to decide the rest.

export type SpanContent = Parameters<ContentTest["matches"]>[0];

/**
 * Whether one row matches, or undefined if that depends on content not yet seen. Call it with
 * nothing, then with each span of the trace, then with null.
 */
export type Judge = (next?: SpanContent | null) => boolean | undefined;

interface Check {
  /** SQL for the JSON value that `judge` is given. */
  probe: string;
  judge(probed: unknown): Judge;
  /** Those that the judge applies. */
  contentTests: ContentTest[];
}

export interface Condition {
  /** SQL that holds for every row that matches. */
  may: string;
  /** SQL that holds only for rows that match. */
  must: string;
  /** Absent where the two are the same. */
  check?: Check;
  /** Set if an index of its own finds its few rows: among all rows, or within an experiment. */
  index?: "global" | "experiment" | undefined;
  /** For a condition on spans: SQL that holds for each trace `t` with a span that matches. */
  ofTrace?: string | undefined;
}

/** Rows of which a row has several, such as a trace's spans. */
export interface Scope {
  /** What follows FROM, with a WHERE that ties them to the row `t`. */
  rows: string;
  /** SQL for an aggregate over the further rows that meet a condition. Null if there are none. */
  more?(aggregate: string, where: string): string;
}

const NO_PROBE = "NULL";

export function exactly(sql: string): Condition {
  return { may: sql, must: sql };
}

export function narrowly(sql: string, index: Condition["index"] = "global"): Condition {
  return { ...exactly(sql), index };
}

export function byText(may: string, text: string, test: (text: string) => boolean): Condition {
  const judge = (probed: unknown): Judge => {
    const verdict = probed !== null && test(String(probed));
    return () => verdict;
  };
  return { may, must: "0", check: { probe: text, judge, contentTests: [] } };
}

/** For the span `s`. */
export function byContent(test: ContentTest, may = "1"): Condition {
  const judge: Judge = (span) => (span ? test.matches(span) : undefined);
  const check = { probe: NO_PROBE, judge: () => judge, contentTests: [test] };
  return { may, must: "0", check, ofTrace: mayHoldPhrases(test.phrases) };
}

export function checkOf({ check, may }: Condition): Check {
  const judge = (probed: unknown): Judge => {
    return () => probed === 1;
  };
  return check ?? { probe: `(${may}) IS TRUE`, judge, contentTests: [] };
}

/** True also where SQL's own NOT would give NULL, as for a tag that is absent. */
export function not({ may, must, check }: Condition): Condition {
  const negated = { may: `(${must}) IS NOT TRUE`, must: `(${may}) IS NOT TRUE` };
  if (check === undefined) return negated;
  const judge = (probed: unknown): Judge => {
    const inner = check.judge(probed);
    return (next) => {
      const verdict = inner(next);
      return verdict === undefined ? undefined : !verdict;
    };
  };
  return { ...negated, check: { ...check, judge } };
}

export function combine(kind: "and" | "or", parts: Condition[]): Condition {
  if (parts.length === 1) return parts[0] as Condition;
  const sql = (of: "may" | "must"): string =>
    balanced(
      parts.map((part) => part[of]),
      kind,
    );
  const index = (["global", "experiment"] as const).find(
    (each) => kind === "and" && parts.some((part) => part.index === each),
  );
  const ofTraces = parts.flatMap((part) => part.ofTrace ?? []);
  const tellsOfTrace = ofTraces.length >= (kind === "and" ? 1 : parts.length);
  const ofTrace = tellsOfTrace ? balanced(ofTraces, kind) : undefined;
  const combined = { may: sql("may"), must: sql("must"), index, ofTrace };
  if (parts.every((part) => part.check === undefined)) return combined;

  const checks = parts.map(checkOf);
  const decisive = kind === "or";
  const judge = (probed: unknown): Judge => {
    const judges = checks.map((check, index) => check.judge((probed as unknown[] | null)?.[index]));
    return (next) => {
      const verdicts = judges.map((each) => each(next));
      if (verdicts.includes(decisive)) return decisive;
      return verdicts.includes(undefined) ? undefined : !decisive;
    };
  };
  const probes = checks.map((check) => check.probe);
  const probe = probes.every((each) => each === NO_PROBE)
    ? NO_PROBE
    : `json_array(${probes.join()})`;
  return {
    ...combined,
    check: { probe, judge, contentTests: checks.flatMap((check) => check.contentTests) },
  };
}

/** D1 limits an expression's depth to 100. Pairing the shortest terms first keeps it low. */
function balanced(terms: string[], kind: "and" | "or"): string {
  const [first, second, ...rest] = terms.toSorted((a, b) => a.length - b.length);
  if (second === undefined) return first ?? (kind === "and" ? "1" : "0");
  return balanced([`(${first} ${kind} ${second})`, ...rest], kind);
}

/** Holds where any one of the scope's rows meets the condition. */
export function anyIn({ rows, more }: Scope, { may, must, check, ofTrace }: Condition): Condition {
  const exists = (sql: string): string => {
    const own = `EXISTS (SELECT 1 FROM ${rows} AND ${sql})`;
    return more ? `(${own} OR ${more("1", sql)} NOTNULL)` : own;
  };
  // SQLite tests the terms of a WHERE in an order of its own, but not those of an expression.
  const bounds = {
    may: ofTrace ? `iif(${ofTrace}, ${exists(may)}, 0)` : exists(may),
    must: exists(must),
  };
  if (check === undefined) return bounds;
  const gather = (each: string): string => `json((SELECT ${each} FROM ${rows} AND ${may}))`;

  if (check.contentTests.length === 0) {
    const judge = (probed: unknown): Judge => {
      const verdict = (probed as ([unknown][] | null)[]).some((some) =>
        some?.some(([row]) => check.judge(row)()),
      );
      return () => verdict;
    };
    const distinct = `json_group_array(DISTINCT json_array(${check.probe}))`;
    const probe = `json_array(${gather(distinct)}, json(${more?.(distinct, may) ?? "NULL"}))`;
    return { ...bounds, check: { probe, judge, contentTests: [] } };
  }

  const isContentAlone = check.probe === NO_PROBE;
  const judge = (probed: unknown): Judge => {
    const bySpan = (probed ?? {}) as Record<string, unknown>;
    const isOpen = isContentAlone || Object.keys(bySpan).length > 0;
    let found = Object.values(bySpan).some((row) => check.judge(row)());
    return (next) => {
      if (!found && next && (isContentAlone || next.span.spanId in bySpan)) {
        found = check.judge(bySpan[next.span.spanId])(next) === true;
      }
      return found || (isOpen && next !== null ? undefined : false);
    };
  };
  const probe = isContentAlone
    ? NO_PROBE
    : gather(`json_group_object(lower(hex(s.span_id)), ${check.probe})`);
  return { ...bounds, check: { ...check, probe, judge } };
}

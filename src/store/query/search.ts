import { Fault } from "../../fault.ts";
import { TracesData } from "../../otlp/messages.ts";
import type { Filter, Ordering } from "../../search/syntax.ts";
import type { Database, Row } from "../database.ts";
import { Compiler } from "./compile.ts";
import { type Condition, combine, exactly, type Judge } from "./condition.ts";
import type { Catalog } from "./field.ts";
import { Order, type Position, type SortKey } from "./order.ts";
import { type Range, readSlices, type Slice } from "./slices.ts";
import { SPANS } from "./span-fields.ts";
import { START, startRangeOf } from "./start-range.ts";

/** A kind of row that can be searched. */
export interface Subject extends Catalog {
  table: string;
  /** SQL for what names a row to the caller. */
  id: string;
  isDeleted?: string;
  /** SQL that leaves out rows which no search may find. */
  exists?: string;
  /** SQL for the bytes of the row that this SQL names, by which a page is bounded. */
  weigh?(id: string): string;
  tiebreak: SortKey[];
}

export interface Question {
  filter: Filter;
  orderings: Ordering[];
  /** For rows that belong to an experiment. */
  experimentIds?: number[];
  onlyId?: number | undefined;
  /** For rows that can be restored. Undefined is "either". */
  isDeleted?: boolean | undefined;
}

export interface Candidate {
  id: string;
  position: Position;
  judge: Judge;
  /** Zero if its subject has no `weigh`. */
  weight: number;
}

export interface Candidates {
  candidates: Candidate[];
  /** Where to look for more. Undefined if there are none. */
  next: Position | undefined;
}

/** Reads more of each row that a query finds, in the same call. */
export interface Companion {
  around(query: string): string;
  /** Keeps its share of the result, and gives the query's own rows, in any order. */
  take(rows: Row[]): Row[];
}

const ALONE: Companion = { around: (query) => query, take: (rows) => rows };

/** What one query asks for. `values` are those from `?6` on. */
interface Request {
  where: string;
  range: Range;
  limit: number;
  values: [after: string, limit: number];
}

/** The rows that may match a question, in its order. */
export class Search {
  private readonly compiler: Compiler;
  private readonly condition: Condition;
  private readonly order: Order;
  private readonly range: ReturnType<typeof startRangeOf>;
  private readonly experiments: string | undefined;
  private readonly hasOneExperiment: boolean;

  constructor(
    private readonly subject: Subject,
    { filter, orderings, experimentIds, isDeleted, onlyId }: Question,
    private readonly companion = ALONE,
  ) {
    const compiler = new Compiler(subject);
    this.compiler = compiler;
    const stage = isDeleted === undefined ? [] : [exactly(`${subject.isDeleted} = ${isDeleted}`)];
    const exists = subject.exists === undefined ? [] : [exactly(subject.exists)];
    const only = onlyId === undefined ? [] : [exactly(`${subject.id} = ${onlyId}`)];
    this.condition = combine("and", [...exists, ...stage, ...only, compiler.compile(filter)]);
    const distinctIds = [...new Set(experimentIds)];
    this.experiments = experimentIds && compiler.bindings.table(distinctIds);
    this.hasOneExperiment = distinctIds.length === 1;
    this.order = new Order(compiler, orderings, subject.tiebreak);
    this.range = startRangeOf(compiler, filter);
  }

  get readsTotals(): boolean {
    return this.compiler.readsTotals;
  }

  /** Whether every candidate matches. */
  get isExact(): boolean {
    return this.condition.check === undefined;
  }

  /** False only for OTLP bytes in which no span meets any condition on content. */
  get mayHold(): ((bytes: Buffer) => boolean) | undefined {
    const tests = this.condition.check?.contentTests ?? [];
    if (tests.some((test) => test.mayHold === undefined)) return undefined;
    return (bytes) => tests.some((test) => test.mayHold?.(bytes, TracesData));
  }

  /** There may be fewer than the limit, and still more to come. */
  async candidates(db: Database, limit: number, after?: Position): Promise<Candidates> {
    const { order, experiments, condition } = this;
    if (after !== undefined && after.length !== order.keys.length) {
      throw new Fault("invalid", "page_token belongs to a search with another order.");
    }
    const isByStart = order.keys[0].sql === START;
    const request: Request = {
      where: after ? `${condition.may} AND ${order.isAfter("?6")}` : condition.may,
      range: isByStart && after ? this.rangeAfter(after) : this.range,
      limit,
      values: [JSON.stringify(after ?? []), limit],
    };
    if (experiments === undefined || condition.index || (isByStart && this.range.isAll)) {
      return this.atOnce(db, request);
    }
    return isByStart ? this.fromNextSlice(db, request) : this.fromAllSlices(db, request);
  }

  private async atOnce(
    db: Database,
    { where, range, limit, values }: Request,
  ): Promise<Candidates> {
    const { around, take } = this.companionOfPage;
    const bound = [this.compiler.bindings.json, range.fromMs, range.toMs, 0, 0, ...values];
    const rows = await db.all(db.statement(around(this.sql(where, "?2 AND ?3")), ...bound));
    return asPage(this.asCandidates(take(rows)), limit);
  }

  private async fromNextSlice(db: Database, request: Request): Promise<Candidates> {
    for await (const { rows, lastMs, isLast } of this.slices(db, request, this.companionOfPage)) {
      // Nulls come last, so this position is past every row of the slice.
      const past = this.order.keys.map((_, index) => (index === 0 ? lastMs : null));
      const found = this.asCandidates(this.companionOfPage.take(rows));
      return asPage(found, request.limit, isLast ? undefined : past);
    }
    return asPage([], request.limit);
  }

  private async fromAllSlices(db: Database, request: Request): Promise<Candidates> {
    let best: Candidate[] = [];
    for await (const { rows } of this.slices(db, request, ALONE)) {
      // A late span can move a trace into a slice that is yet to be read.
      const merged = new Map([...best, ...this.asCandidates(rows)].map((each) => [each.id, each]));
      best = this.sorted([...merged.values()]).slice(0, request.limit);
    }
    return asPage(best, request.limit);
  }

  /** Candidates yet to be judged can far outnumber a page, and other sort keys can be long texts. */
  private get companionOfPage(): Companion {
    const hasOtherKeys = this.order.keys.length > this.subject.tiebreak.length;
    return this.isExact && !hasOtherKeys ? this.companion : ALONE;
  }

  private slices(db: Database, request: Request, { around }: Companion): AsyncGenerator<Slice> {
    return readSlices(db, {
      ...request.range,
      table: this.subject.table,
      experiments: this.experiments as string,
      descending: this.order.keys[0].descending,
      reads: this.compiler.reads(SPANS) ? "spans" : "rows",
      sql: (bounds) => around(this.sql(request.where, bounds)),
      values: [this.compiler.bindings.json, ...request.values],
    });
  }

  private rangeAfter(position: Position): Range {
    const { fromMs, toMs } = this.range;
    const isPastSlice = Number(position.at(-1) === null);
    const ms = Number(position[0]) || 0;
    return this.order.keys[0].descending
      ? { fromMs, toMs: Math.min(toMs, ms - isPastSlice) }
      : { fromMs: Math.max(fromMs, ms + isPastSlice), toMs };
  }

  private asCandidates(rows: Row[]): Candidate[] {
    const names = this.order.keys.map((_, index) => `key${index}`);
    return this.sorted(
      rows.map((row) => ({
        id: String(row.id),
        position: names.map((name) => row[name]) as Position,
        weight: Number(row.weight ?? 0),
        judge: this.condition.check?.judge(JSON.parse(row.probe as string)) ?? (() => true),
      })),
    );
  }

  private sorted(candidates: Candidate[]): Candidate[] {
    return candidates.sort((a, b) => this.order.compare(a.position, b.position));
  }

  private sql(where: string, bounds: string): string {
    const found = this.findingSql(where, bounds);
    const weight = this.subject.weigh?.("found.id");
    return weight ? `SELECT *, ${weight} AS weight FROM (${found}) found` : found;
  }

  private findingSql(where: string, bounds: string): string {
    const { table, id } = this.subject;
    const { check, index } = this.condition;
    // A bare parameter after LIMIT makes SQLite compile the statement again on every call.
    const page = `ORDER BY ${this.order.sql} LIMIT ?7 + 0`;
    const select = `SELECT ${id} AS id, ${check ? `json_quote(${check.probe})` : "NULL"} AS probe,
      ${this.order.keys.map(({ sql }, at) => `${sql} AS key${at}`).join()}`;
    if (this.experiments === undefined) return `${select} FROM ${table} t WHERE ${where} ${page}`;
    // The plus keeps SQLite from walking the whole experiment for the sake of its order.
    if (index === "global") {
      return `${select} FROM ${table} t
        WHERE +t.experiment_id IN (SELECT value FROM ${this.experiments}) AND ${where} ${page}`;
    }
    // Of several bounds on the start, SQLite uses any one, so the plus hides all but the tightest.
    const within = index ? where : `${START} BETWEEN ${bounds} AND +(${where})`;
    if (this.hasOneExperiment) {
      return `${select} FROM ${table} t
        WHERE t.experiment_id = (SELECT value FROM ${this.experiments}) AND ${within} ${page}`;
    }
    // Each experiment gives its own first rows from the index, so a page never sorts them all.
    return `${select} FROM ${this.experiments} experiment CROSS JOIN ${table} t ON t.rowid IN (
      SELECT t.rowid FROM ${table} t WHERE t.experiment_id = experiment.value AND ${within} ${page})
      ${page}`;
  }
}

function asPage(candidates: Candidate[], limit: number, otherwise?: Position): Candidates {
  return { candidates, next: candidates[limit - 1]?.position ?? otherwise };
}

import { Fault } from "../../fault.ts";
import type { Filter, Ordering } from "../../search/syntax.ts";
import type { Database, Row } from "../database.ts";
import { Compiler } from "./compile.ts";
import { type Condition, combine, exactly, type Judge } from "./condition.ts";
import type { Catalog } from "./field.ts";
import { Order, type Position, type SortKey } from "./order.ts";
import { type Range, readSlices } from "./slices.ts";
import { START, startRangeOf } from "./start-range.ts";

/** A kind of row that can be searched. */
export interface Subject extends Catalog {
  table: string;
  /** SQL for what names a row to the caller. */
  id: string;
  isDeleted?: string;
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
}

export interface Candidates {
  candidates: Candidate[];
  /** Where to look for more. Undefined if there are none. */
  next: Position | undefined;
}

/** The rows that may match a question, in its order. */
export class Search {
  private readonly compiler: Compiler;
  private readonly condition: Condition;
  private readonly order: Order;
  private readonly range: ReturnType<typeof startRangeOf>;
  private readonly experiments: string | undefined;

  constructor(
    private readonly subject: Subject,
    { filter, orderings, experimentIds, isDeleted, onlyId }: Question,
  ) {
    const compiler = new Compiler(subject);
    this.compiler = compiler;
    const stage = isDeleted === undefined ? [] : [exactly(`${subject.isDeleted} = ${isDeleted}`)];
    const only = onlyId === undefined ? [] : [exactly(`${subject.id} = ${onlyId}`)];
    this.condition = combine("and", [...stage, ...only, compiler.compile(filter)]);
    this.experiments = experimentIds && compiler.bindings.table([...new Set(experimentIds)]);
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
    return (bytes) => tests.some((test) => test.mayHold?.(bytes));
  }

  /** There may be fewer than the limit, and still more to come. */
  async candidates(db: Database, limit: number, after?: Position): Promise<Candidates> {
    const { order, experiments, condition } = this;
    if (after !== undefined && after.length !== order.keys.length) {
      throw new Fault("invalid", "page_token belongs to a search with another order.");
    }
    const [{ sql: firstKey, descending }] = order.keys;
    const isByStart = firstKey === START;
    const range = isByStart && after ? this.rangeAfter(after) : this.range;
    const where = after ? `${condition.may} AND ${order.isAfter("?5")}` : condition.may;
    const [bound, ...paging] = [this.compiler.bindings.json, JSON.stringify(after ?? []), limit];
    const asPage = (candidates: Candidate[], otherwise?: Position): Candidates => ({
      candidates,
      next: candidates[limit - 1]?.position ?? otherwise,
    });

    if (experiments === undefined || condition.index || (isByStart && this.range.isAll)) {
      const values = [bound, range.fromMs, range.toMs, 0, ...paging];
      const rows = await db.all(db.statement(this.sql(where, "?2 AND ?3"), ...values));
      return asPage(rows.map((row) => this.asCandidate(row)));
    }

    let best: Candidate[] = [];
    for await (const { rows, lastMs, isLast } of readSlices(db, {
      ...range,
      table: this.subject.table,
      experiments,
      descending,
      sql: (bounds) => this.sql(where, bounds),
      values: [bound, ...paging],
    })) {
      const found = rows.map((row) => this.asCandidate(row));
      // Nulls come last, so this position is past every row of the slice.
      const past = order.keys.map((_, index) => (index === 0 ? lastMs : null));
      if (isByStart) return asPage(found, isLast ? undefined : past);
      // A late span can move a trace into a slice that is yet to be read.
      const merged = new Map([...best, ...found].map((each) => [each.id, each]));
      best = [...merged.values()]
        .sort((a, b) => order.compare(a.position, b.position))
        .slice(0, limit);
    }
    return asPage(best);
  }

  private rangeAfter(position: Position): Range {
    const { fromMs, toMs } = this.range;
    const isPastSlice = Number(position.at(-1) === null);
    const ms = Number(position[0]) || 0;
    return this.order.keys[0].descending
      ? { fromMs, toMs: Math.min(toMs, ms - isPastSlice) }
      : { fromMs: Math.max(fromMs, ms + isPastSlice), toMs };
  }

  private asCandidate({ id, probe, ...keys }: Row): Candidate {
    return {
      id: String(id),
      position: Object.values(keys) as Position,
      judge: this.condition.check?.judge(JSON.parse(probe as string)) ?? (() => true),
    };
  }

  private sql(where: string, bounds: string): string {
    const { table, id } = this.subject;
    const { check, index } = this.condition;
    const page = `ORDER BY ${this.order.sql} LIMIT ?6`;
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
    // Each experiment gives its own first rows from the index, so a page never sorts them all.
    return `${select} FROM ${this.experiments} experiment CROSS JOIN ${table} t ON t.rowid IN (
      SELECT t.rowid FROM ${table} t WHERE t.experiment_id = experiment.value AND ${within} ${page})
      ${page}`;
  }
}

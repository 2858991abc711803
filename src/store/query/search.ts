import { Fault } from "../../fault.ts";
import { type Filter, invalidAt, type Ordering } from "../../search/syntax.ts";
import type { Database } from "../database.ts";
import { Compiler } from "./compile.ts";
import { type Condition, combine, exactly, type Judge } from "./condition.ts";
import type { Catalog } from "./field.ts";

interface SortKey {
  sql: string;
  descending: boolean;
}

/** A kind of row that can be searched. */
export interface Subject extends Catalog {
  table: string;
  /** SQL for what names a row to the caller. */
  id: string;
  isDeleted?: string;
  /** Follows the order asked for. These are never null, and together they are unique. */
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

/** A row's sort keys. Pages go on from one, so that new rows do not shift them. */
export type Position = (string | number | null)[];

export interface Candidate {
  id: string;
  position: Position;
  judge: Judge;
}

/** The rows that may match a question, in its order. */
export class Search {
  private readonly compiler: Compiler;
  private readonly condition: Condition;
  private readonly keys: SortKey[];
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
    const asked = orderings.map((ordering) => this.sortKey(ordering, orderings));
    const others = subject.tiebreak.filter(({ sql }) => !asked.some((key) => key.sql === sql));
    this.keys = [...asked, ...others];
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

  async candidates(db: Database, limit: number, after?: Position): Promise<Candidate[]> {
    if (after !== undefined && after.length !== this.keys.length) {
      throw new Fault("invalid", "page_token belongs to a search with another order.");
    }
    const { check } = this.condition;
    const position = JSON.stringify(after ?? []);
    const rows = await db.all(
      db.statement(this.sql(after !== undefined), this.compiler.bindings.json, position, limit),
    );
    return rows.map(({ id, probe, ...keys }) => ({
      id: String(id),
      position: Object.values(keys) as Position,
      judge: check?.judge(JSON.parse(probe as string)) ?? (() => true),
    }));
  }

  private sql(hasPosition: boolean): string {
    const { table, id } = this.subject;
    const { may, check, isNarrow } = this.condition;
    const where = hasPosition ? `${may} AND ${this.isAfter()}` : may;
    const nulls = (key: SortKey): string => (this.isNeverNull(key) ? "" : " NULLS LAST");
    const order = this.keys.map(
      (key) => `${key.sql} ${key.descending ? "DESC" : "ASC"}${nulls(key)}`,
    );
    const page = `ORDER BY ${order.join()} LIMIT ?3`;
    const select = `SELECT ${id} AS id, ${check ? `json_quote(${check.probe})` : "NULL"} AS probe,
      ${this.keys.map(({ sql }, index) => `${sql} AS key${index}`).join()}`;
    if (this.experiments === undefined) return `${select} FROM ${table} t WHERE ${where} ${page}`;
    // The plus keeps SQLite from walking the whole experiment for the sake of its order.
    if (isNarrow) {
      return `${select} FROM ${table} t
        WHERE +t.experiment_id IN (SELECT value FROM ${this.experiments}) AND ${where} ${page}`;
    }
    // Each experiment gives its own first rows from the index, so a page never sorts them all.
    return `${select} FROM ${this.experiments} experiment CROSS JOIN ${table} t ON t.rowid IN (
      SELECT t.rowid FROM ${table} t WHERE t.experiment_id = experiment.value AND ${where} ${page})
      ${page}`;
  }

  /** Nulls come last in both directions. */
  private isAfter(): string {
    const cases = this.keys.map(({ sql, descending }, index) => {
      const last = `(?2 ->> ${index})`;
      return `WHEN ${sql} IS NOT ${last}
        THEN coalesce(${sql} ${descending ? "<" : ">"} ${last}, ${last} IS NOT NULL)`;
    });
    const later = `CASE ${cases.join(" ")} END`;
    const [first] = this.keys as [SortKey];
    // Said again as a range, which an index can start at.
    const range = `${first.sql} ${first.descending ? "<=" : ">="} ?2 ->> 0`;
    return this.isNeverNull(first) ? `${range} AND ${later}` : later;
  }

  private isNeverNull(key: SortKey): boolean {
    return this.subject.tiebreak.some(({ sql }) => sql === key.sql);
  }

  private sortKey({ field: name, descending }: Ordering, all: Ordering[]): SortKey {
    const { sql, scope } = this.compiler.field(name);
    if (sql === undefined) throw invalidAt(name, `results cannot be ordered by ${name.text}`);
    if (all.some(({ field }) => field !== name && field.text === name.text)) {
      throw invalidAt(name, `${name.text} is named twice`);
    }
    // Of a row's several values, the one that would come first.
    const first = scope && `(SELECT ${descending ? "max" : "min"}(${sql}) FROM ${scope.rows})`;
    return { sql: first ?? sql, descending };
  }
}

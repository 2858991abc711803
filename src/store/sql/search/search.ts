import { type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { KiB } from "../../../model/limits.ts";
import type { ContentTest } from "../../../search/content.ts";
import type { Filter, Ordering } from "../../../search/syntax.ts";
import { commaList, list } from "../bound.ts";
import type { Database } from "../database.ts";
import type { Row } from "../steps.ts";
import { Compiler } from "./compile.ts";
import { type Condition, combine, exactly, type Judge } from "./condition.ts";
import type { Field } from "./field.ts";
import { Order, type Position } from "./order.ts";
import { ALL_TIME, overlap, readSlices, type Slice, type StartRange } from "./slices.ts";
import { START, startRangeOf } from "./start-range.ts";
import type { Subject } from "./subject.ts";

/** What the packed rows of one call may weigh. A call has this much memory without asking for it. */
const MOST_PACKED_BYTES = 128 * KiB;

export interface Question {
  filter: Filter;
  orderings: Ordering[];
  /** For rows that belong to an experiment. */
  experimentIds?: number[];
  onlyId?: number | undefined;
  /** For rows that can be restored. Undefined is "either". */
  isDeleted?: boolean | undefined;
}

/** A row that may match. Its judge says whether it does. */
export interface Candidate {
  id: string;
  /** The index of the database that has it. */
  home: number;
  position: Position;
  judge: Judge;
  /** Zero if its subject has no `weigh`. */
  weight: number;
  packed: string | undefined;
}

export interface Candidates {
  candidates: Candidate[];
  /** Where to look for more. Undefined if there are none. */
  next: Position | undefined;
}

/** Reads more about each row that a query finds, in the same call. */
export interface Companion {
  around(query: SQL): SQL;
  /** Keeps the extra rows that `around` added, and gives the query's own rows, in any order. */
  take(db: Database, rows: Row[]): Row[];
}

const ALONE: Companion = { around: (query) => query, take: (_db, rows) => rows };

/** Says how a database takes part in a search over several. */
interface Among {
  /** How many there are. */
  peers: number;
  /** Whether it is the only one that is being asked at this moment. */
  isAlone: boolean;
}

/** What is left of a search after a position. */
interface Rest extends Among {
  where: SQL;
  range: StartRange;
  limit: number;
}

/** Finds the rows that may match a question, in its order. */
export class Search {
  private readonly compiler: Compiler;
  private readonly condition: Condition;
  readonly order: Order;
  private readonly range: ReturnType<typeof startRangeOf>;
  private readonly experimentIds: number[] | undefined;

  constructor(
    private readonly subject: Subject,
    { filter, orderings, experimentIds, isDeleted, onlyId }: Question,
    private readonly companion = ALONE,
  ) {
    this.compiler = new Compiler(subject);
    const bounds = [
      subject.exists ?? [],
      isDeleted === undefined ? [] : sql`${subject.isDeleted} = ${isDeleted}`,
      onlyId === undefined ? [] : sql`${subject.id} = ${onlyId}`,
    ];
    this.condition = combine("and", [
      ...bounds.flat().map((each) => exactly(each)),
      this.compiler.compile(filter),
    ]);
    this.experimentIds = experimentIds && [...new Set(experimentIds)];
    this.order = new Order(this.compiler, orderings, subject.tiebreak);
    this.range = startRangeOf(this.compiler, filter);
  }

  get readsTotals(): boolean {
    return this.compiler.readsTotals;
  }

  /** The fields that the filter and the order name. */
  get fields(): Field[] {
    return this.compiler.usedFields;
  }

  /** Whether an index leads straight to the rows that match. */
  get usesIndex(): boolean {
    return this.condition.index !== undefined;
  }

  /** Whether every candidate matches. */
  get isExact(): boolean {
    return this.condition.check === undefined;
  }

  get contentTests(): ContentTest[] {
    return this.condition.check?.contentTests ?? [];
  }

  checkPosition(position: Position | undefined): void {
    if (position === undefined || position.length === this.order.keys.length) return;
    throw new Fault("invalid", "page_token belongs to a search with another order.");
  }

  /** Whether rows with starts in this range can match, and come after the position. */
  mayFindIn(starts: StartRange, after: Position | undefined): boolean {
    return overlap(starts, this.rangeAfter(after));
  }

  /** A position before all rows with starts in this range, if the order is by start. */
  positionBefore({ fromMs, toMs }: StartRange): Position | undefined {
    if (!this.isByStart || toMs === ALL_TIME.toMs) return undefined;
    return this.positionPast(this.order.keys[0].descending ? toMs + 1 : fromMs - 1);
  }

  /**
   * Gives the next candidates. Even if there are fewer than `limit`, `next` may say that more
   * follow.
   */
  async candidates(
    db: Database,
    limit: number,
    after?: Position,
    among: Among = { peers: 1, isAlone: true },
  ): Promise<Candidates> {
    const { order, experimentIds, condition, isByStart } = this;
    this.checkPosition(after);
    const rest: Rest = {
      ...among,
      where: after ? sql`${condition.may} AND ${order.isAfter(after)}` : condition.may,
      range: this.rangeAfter(after),
      limit,
    };
    if (experimentIds === undefined || condition.index || (isByStart && this.range.isAll)) {
      return this.atOnce(db, rest);
    }
    return isByStart ? this.fromNextSlice(db, rest) : this.fromAllSlices(db, rest);
  }

  private get isByStart(): boolean {
    return this.order.keys[0].sql === START;
  }

  /** Nulls come last, so this position is past every row that starts in this millisecond. */
  private positionPast(ms: number): Position {
    return this.order.keys.map((_, index) => (index === 0 ? ms : null));
  }

  /** Searches in one query, for when an index leads straight to the rows or the table is small. */
  private async atOnce(db: Database, rest: Rest): Promise<Candidates> {
    const { around, take } = this.companionOfPage(rest);
    const query = around(this.select(rest, sql`${rest.range.fromMs} AND ${rest.range.toMs}`));
    return asPage(this.asCandidates(db, take(db, await db.query("search", query))), rest.limit);
  }

  /** Reads only the next slice. The search is ordered by start, so that slice has the next rows. */
  private async fromNextSlice(db: Database, rest: Rest): Promise<Candidates> {
    const companion = this.companionOfPage(rest);
    for await (const { rows, lastMs, isLast } of this.slices(db, rest, companion)) {
      const found = this.asCandidates(db, companion.take(db, rows));
      return asPage(found, rest.limit, isLast ? undefined : this.positionPast(lastMs));
    }
    return asPage([], rest.limit);
  }

  /**
   * Reads every slice, because in an order other than by start the first rows may be in any of
   * them.
   */
  private async fromAllSlices(db: Database, rest: Rest): Promise<Candidates> {
    let best: Candidate[] = [];
    for await (const { rows } of this.slices(db, rest, ALONE)) {
      // A late span can move a trace into a slice that is yet to be read, where it is found again.
      const merged = new Map(
        [...best, ...this.asCandidates(db, rows)].map((each) => [each.id, each]),
      );
      best = this.sorted([...merged.values()]).slice(0, rest.limit);
    }
    return asPage(best, rest.limit);
  }

  /**
   * The companion is left out where candidates must be judged, as they can far outnumber a page. It
   * is also left out with further sort keys, which can be long texts and would be repeated in its
   * rows, and while other databases are asked too, since memory is reserved for only one page.
   */
  private companionOfPage({ isAlone }: Among): Companion {
    const hasOtherKeys = this.order.keys.length > this.subject.tiebreak.length;
    return this.isExact && isAlone && !hasOtherKeys ? this.companion : ALONE;
  }

  private slices(db: Database, rest: Rest, { around }: Companion): AsyncGenerator<Slice> {
    const { table, spans } = this.subject;
    return readSlices(db, {
      ...rest.range,
      operation: "search",
      peers: rest.peers,
      table,
      experimentIds: this.experimentIds as number[],
      descending: this.order.keys[0].descending,
      reads: spans && this.compiler.reads(spans) ? "spans" : "rows",
      select: (bounds) => around(this.select(rest, bounds)),
    });
  }

  private rangeAfter(position: Position | undefined): StartRange {
    if (position === undefined || !this.isByStart) return this.range;
    const { fromMs, toMs } = this.range;
    const isPastSlice = Number(position.at(-1) === null);
    const ms = Number(position[0]) || 0;
    return this.order.keys[0].descending
      ? { fromMs, toMs: Math.min(toMs, ms - isPastSlice) }
      : { fromMs: Math.max(fromMs, ms + isPastSlice), toMs };
  }

  private asCandidates(db: Database, rows: Row[]): Candidate[] {
    const names = this.order.keys.map((_, index) => `key${index}`);
    return this.sorted(
      rows.map((row) => ({
        id: String(row.id),
        home: db.index,
        position: names.map((name) => row[name]) as Position,
        weight: Number(row.weight ?? 0),
        packed: (row.own_row ?? undefined) as string | undefined,
        judge: this.condition.check?.judge(JSON.parse(row.probe as string)) ?? (() => true),
      })),
    );
  }

  private sorted(candidates: Candidate[]): Candidate[] {
    return candidates.sort((a, b) => this.order.compare(a.position, b.position));
  }

  private select({ where, limit }: Rest, bounds: SQL): SQL {
    const { check } = this.condition;
    const page = sql`ORDER BY ${this.order.sql} LIMIT ${limit}`;
    const keys = this.order.keys.map((key, index) => sql`${key.sql} AS ${sql.raw(`key${index}`)}`);
    const found = sql`SELECT ${this.subject.id} AS id, ${check ? sql`json_quote(${check.probe})` : sql`NULL`} AS probe,
      ${commaList(keys)} FROM ${this.source(where, bounds, page)} ${page}`;
    const { weigh, packed, table, id } = this.subject;
    if (weigh === undefined || packed === undefined) return found;
    const row = sql`(SELECT ${packed} FROM ${table} t WHERE ${id} = found.id)`;
    return sql`SELECT *, iif(total(weight) OVER () <= ${MOST_PACKED_BYTES}, ${row}, NULL) AS own_row
      FROM (SELECT *, ${weigh(sql`found.id`)} AS weight FROM (${found}) found) found`;
  }

  /** What follows FROM. A plus before a column keeps SQLite from using an index for it. */
  private source(where: SQL, bounds: SQL, page: SQL): SQL {
    const {
      experimentIds: ids,
      condition,
      subject: { table },
    } = this;
    if (ids === undefined) return sql`${table} t WHERE ${where}`;
    // SQLite would otherwise walk the whole experiment, since that index has the order.
    if (condition.index === "global")
      return sql`${table} t WHERE +t.experiment_id IN ${list(ids)} AND ${where}`;
    // Given several bounds on the start, SQLite may use any of them for the index. The plus hides
    // those in `where`, so that it uses `bounds`, which are the tightest.
    const within = condition.index ? where : sql`${START} BETWEEN ${bounds} AND +(${where})`;
    if (ids.length === 1) return sql`${table} t WHERE t.experiment_id = ${ids[0]} AND ${within}`;
    // Each experiment gives its own first rows from the index, so a page never sorts them all.
    return sql`${list(ids)} experiment CROSS JOIN ${table} t ON t.rowid IN (
      SELECT t.rowid FROM ${table} t WHERE t.experiment_id = experiment.value AND ${within} ${page})`;
  }
}

function asPage(candidates: Candidate[], limit: number, otherwise?: Position): Candidates {
  return { candidates, next: candidates[limit - 1]?.position ?? otherwise };
}

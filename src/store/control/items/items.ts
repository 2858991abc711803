import { getTableColumns, getTableName, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import { Fault } from "../../../model/fault.ts";
import { inOrder } from "../../../model/lists.ts";
import { dropRecords, touchRecords } from "../../ledger/records.ts";
import { bytesIn, list } from "../../sql/bound.ts";
import { Columns, keysOf } from "../../sql/columns.ts";
import type { Control } from "../../sql/database.ts";
import { explain, explainSize } from "../../sql/errors.ts";
import type { Listed, Subject } from "../../sql/search/subject.ts";
import { type Decoded, decoded, orm, type Step } from "../../sql/steps.ts";

// An item is a prompt, a version of one, an app version, a dataset or a version of a scorer. Each is
// one row with a text ID, and has one record in the catalog. This file has what they all share.
// Every condition here calls the item's row `t`.

export type ItemTable = SQLiteTable & { id: SQLiteColumn };

interface Definition {
  /** What messages call an item. */
  noun: string;
  /** The family of an item's record is this and its ID. */
  prefix: string;
  /** Holds for the rows that exist for the request's key. */
  isSeen(control: Control): SQL;
}

/** The bytes that a row takes in an answer, beyond its text. */
const ROW_BYTES = 500;

export class Items<T extends ItemTable, Row extends T["$inferSelect"] = T["$inferSelect"]> {
  readonly name: string;
  private readonly columns: Columns<T, keyof T["$inferSelect"] & string>;
  /** The bytes of the row, by which an answer is bounded. */
  readonly weight: SQL;

  constructor(
    private readonly table: T,
    readonly definition: Definition,
  ) {
    const names = Object.values(getTableColumns(table)).map(({ name }) => name);
    this.name = getTableName(table);
    this.columns = new Columns(table, keysOf(table));
    this.weight = sql`${ROW_BYTES} + ${bytesIn(...names)}`;
  }

  /** `rest` may order and limit the rows. */
  select(control: Control, where: SQL, rest = sql``): Decoded<Row[]> {
    const query = sql`SELECT ${this.columns.select("t")} FROM ${this.table} t
      WHERE ${where} AND ${this.definition.isSeen(control)} ${rest}`;
    return decoded(query, (rows) => rows.map(this.columns.decode) as Row[]);
  }

  /** Loads items in the order of the IDs, without those that do not exist. */
  async load(control: Control, ids: string[]): Promise<Row[]> {
    const select = this.select(control, sql`t.id IN ${list(ids)}`);
    const rows = await control.query(`${this.name}.load`, select);
    return inOrder(ids, rows, (row) => row.id as string);
  }

  async get(control: Control, id: string): Promise<Row> {
    return this.only(id, await this.load(control, [id]));
  }

  only(id: string, [row]: Row[]): Row {
    if (row !== undefined) return row;
    throw this.notFound(id);
  }

  notFound(id: string): Fault {
    return new Fault("notFound", `No ${this.definition.noun} with ID '${id}' exists.`);
  }

  /**
   * Runs the steps that insert an item, and gives it as it is stored, or nothing if they inserted
   * none. `isIt` finds its row, and `label` names it in the message that it exists already.
   */
  async insert(control: Control, steps: Step, isIt: SQL, label: string): Promise<Row[]> {
    const exists = (): Fault =>
      new Fault("exists", `The ${this.definition.noun} ${label} already exists.`);
    await control.checkRoom();
    const { stored } = await control
      .transact(`${this.name}.create`, {
        steps,
        touch: this.touch(isIt),
        stored: this.select(control, isIt),
      })
      .catch(explain(["UNIQUE"], exists))
      .catch(this.explainTooLarge);
    return stored;
  }

  async create(
    control: Control,
    row: T["$inferInsert"] & { id: string },
    label: string,
  ): Promise<Row> {
    const { id } = row;
    const insert = orm.insert(this.table).values(row as never);
    return this.only(id, await this.insert(control, insert, sql`t.id = ${id}`, label));
  }

  /**
   * Updates an item, if `onlyIf` holds, and gives it as it then is. The assignments must be safe to
   * repeat. They compute from the stored row, so two writers at once lose nothing.
   */
  async change(control: Control, id: string, assignments: SQL, onlyIf = sql`true`): Promise<Row> {
    const isIt = sql`t.id = ${id}`;
    const isChanged = sql`${isIt} AND ${this.definition.isSeen(control)} AND ${onlyIf}`;
    const { stored } = await control
      .repeatable()
      .transact(`${this.name}.change`, {
        touch: this.touch(isChanged),
        update: sql`UPDATE ${this.table} AS t SET ${assignments} WHERE ${isChanged}`,
        stored: this.select(control, isIt),
      })
      .catch(this.explainTooLarge);
    return this.only(id, stored);
  }

  /** Null deletes a tag. */
  async setTags(control: Control, id: string, tags: Record<string, string | null>): Promise<Row> {
    if (Object.values(tags).some((value) => value !== null)) await control.checkRoom();
    return this.change(control, id, sql`tags = json_patch(tags, ${JSON.stringify(tags)})`);
  }

  /** Stores an item that a restore has read. It is safe to repeat. */
  put(row: T["$inferInsert"]): Step {
    return orm
      .insert(this.table)
      .values(row as never)
      .onConflictDoUpdate({ target: this.table.id, set: row as never });
  }

  touch(where: SQL): SQL {
    return touchRecords(this.families(where));
  }

  /** Marks the items' records in the catalog for deletion, which a later pass carries out. */
  forget(where: SQL): SQL[] {
    return dropRecords(this.families(where));
  }

  /** Deletes items and their records. The result has a row for each item. */
  drop(where: SQL): SQL[] {
    return [...this.forget(where), sql`DELETE FROM ${this.table} AS t WHERE ${where} RETURNING 1`];
  }

  /** Describes these items to a search, which finds only those that meet `where`. */
  subject(
    control: Control,
    fields: Pick<Subject, "find" | "examples" | "tiebreak">,
    where = sql`true`,
  ): Listed<Row> {
    return {
      table: sql`${this.table}`,
      id: ID,
      exists: sql`(${where} AND ${this.definition.isSeen(control)})`,
      weigh: (id) => sql`(SELECT ${this.weight} FROM ${this.table} WHERE id = ${id})`,
      packed: this.columns.pack("t"),
      unpack: (row) => this.columns.unpack(row) as Row,
      load: (db, ids) => this.load(db, ids),
      ...fields,
    };
  }

  get explainTooLarge(): (error: unknown) => never {
    return explainSize(this.name, `One ${this.definition.noun}, with its tags,`);
  }

  private families(where: SQL): SQL {
    return sql`SELECT ${this.definition.prefix} || t.id FROM ${this.table} t WHERE ${where}`;
  }
}

export const ID = sql`t.id`;

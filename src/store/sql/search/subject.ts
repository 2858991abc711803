import type { SQL } from "drizzle-orm";
import type { Control } from "../database.ts";
import type { Row } from "../steps.ts";
import type { ChildRows } from "./condition.ts";
import type { FieldSet } from "./field.ts";
import type { SortKey } from "./order.ts";

/** A kind of row that can be searched. */
export interface Subject extends FieldSet {
  table: SQL;
  /** What names a row to the caller. */
  id: SQL;
  isDeleted?: SQL;
  /** Leaves out rows that no search may find. */
  exists?: SQL;
  /** Its spans, if it has any. A search that reads them takes smaller slices. */
  spans?: ChildRows;
  /** The bytes of the row with this ID, by which a page is bounded. */
  weigh?(id: SQL): SQL;
  /** All of the row `t` as one value. Candidates come with it, unless they weigh too much together. */
  packed?: SQL;
  tiebreak: SortKey[];
}

/** A kind of row of which a search gives whole pages, usually in one call. */
export interface Listed<T> extends Subject {
  weigh(id: SQL): SQL;
  packed: SQL;
  unpack(row: Row): T;
  /** Loads the rows in the order of the IDs, without those that do not exist. */
  load(db: Control, ids: string[]): Promise<T[]>;
}

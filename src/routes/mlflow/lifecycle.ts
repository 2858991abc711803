import { z } from "zod";
import { limits } from "../../model/limits.ts";
import { integerIn } from "../request.ts";

// What experiments and runs have in common.

export const viewType = z.enum(["ACTIVE_ONLY", "DELETED_ONLY", "ALL"]).default("ACTIVE_ONLY");

/** Clients ask for up to 50,000, and follow the token of a shorter page. */
export const listSize = integerIn(1)
  .default(limits.listSize)
  .transform((size) => Math.min(size, limits.listSize));

/** Undefined is "either". */
export function wantsDeleted(view: z.output<typeof viewType>): boolean | undefined {
  return view === "ALL" ? undefined : view === "DELETED_ONLY";
}

export function lifecycleStage({ isDeleted }: { isDeleted: boolean }): string {
  return isDeleted ? "deleted" : "active";
}

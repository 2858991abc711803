import { z } from "zod";
import { limits } from "../../model/limits.ts";
import { integerIn } from "../request.ts";

// Experiments and runs are both listed in pages, and can both be deleted and restored. This file
// has the fields that they share for that.

export const viewType = z.enum(["ACTIVE_ONLY", "DELETED_ONLY", "ALL"]).default("ACTIVE_ONLY");

/**
 * Clients ask for up to 50,000 items. We give a shorter page instead of an error, and they follow
 * its token.
 */
export const listSize = integerIn(1)
  .default(limits.listSize)
  .transform((size) => Math.min(size, limits.listSize));

/** Gives undefined if both the deleted and the active ones are wanted. */
export function wantsDeleted(view: z.output<typeof viewType>): boolean | undefined {
  return view === "ALL" ? undefined : view === "DELETED_ONLY";
}

export function lifecycleStage({ isDeleted }: { isDeleted: boolean }): string {
  return isDeleted ? "deleted" : "active";
}

import { z } from "zod";
import { limits } from "../model/limits.ts";
import { parseOrdering } from "../search/parse.ts";
import type { Position } from "../store/sql/search/order.ts";
import { integerIn } from "./request.ts";

const position = z.array(z.union([z.string(), z.number(), z.null()]));

export function pageToken(next: Position | undefined): string | undefined {
  return next && Buffer.from(JSON.stringify(next)).toString("base64url");
}

/** Reads what `pageToken` made. An empty token asks for the first page. */
export function tokenOf<T>(shape: z.ZodType<T>): z.ZodType<T | undefined> {
  return z
    .string()
    .transform((token, context) => {
      try {
        return token
          ? shape.parse(JSON.parse(Buffer.from(token, "base64url").toString()))
          : undefined;
      } catch {
        context.addIssue("it did not come from this server");
        return z.NEVER;
      }
    })
    .optional();
}

export const pageSize = integerIn(1, limits.pageSize).default(100);

/** What every search of MLflow's takes. */
export const searchFields = {
  filter: z.string().optional(),
  order_by: z.array(z.string().transform(parseOrdering)).max(limits.orderKeys).default([]),
  page_token: tokenOf(position),
};

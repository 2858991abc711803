import { z } from "zod";
import { limits } from "../model/limits.ts";
import type { PageRequest } from "../read/page.ts";
import { parseFilters, parseOrdering } from "../search/parse.ts";
import type { Filter, Ordering } from "../search/syntax.ts";
import { integerIn } from "./request.ts";

const position = z.array(z.union([z.string(), z.number(), z.null()]));

export function pageToken(next: z.output<typeof position> | undefined): string | undefined {
  return next && Buffer.from(JSON.stringify(next)).toString("base64url");
}

/** The schema of a token that `pageToken` made. An empty token asks for the first page. */
export function pageTokenField<T>(shape: z.ZodType<T>): z.ZodType<T | undefined> {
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

/** A token that holds how many items the earlier pages had. */
export const offsetToken = pageTokenField(z.tuple([integerIn(0)])).transform(
  (token) => token?.[0] ?? 0,
);

export const pageSize = integerIn(1, limits.pageSize).default(100);

/** The fields that MLflow's searches of traces, runs and experiments have in common. */
export const searchFields = {
  filter: z.string().optional(),
  order_by: z.array(z.string().transform(parseOrdering)).max(limits.orderKeys).default([]),
  page_token: pageTokenField(position),
};

type SearchRequest = z.output<z.ZodObject<typeof searchFields>> & { max_results: number };

export function questionOf(request: SearchRequest): { filter: Filter; orderings: Ordering[] } {
  return { filter: parseFilters([request.filter]), orderings: request.order_by };
}

export function pageOf(request: SearchRequest): PageRequest {
  return { limit: request.max_results, after: request.page_token };
}

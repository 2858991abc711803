import { z } from "zod";
import { limits } from "../../model/limits.ts";
import { isValidTagKey } from "../../translate/trace-tags.ts";
import { isObject, message } from "../request.ts";

export interface Tag {
  key: string;
  value: string;
}

export const tagKey = z
  .string()
  .refine(
    isValidTagKey,
    `expected up to ${limits.keyChars} letters, digits, spaces or any of _ - . / :`,
  );

export function tagFields(maxChars: number): { key: typeof tagKey; value: z.ZodType<string> } {
  return { key: tagKey, value: z.string().max(maxChars).default("") };
}

/**
 * The schema of a list of tags. MLflow's TypeScript SDK sends an object instead, so we take both.
 */
export function tagList(maxChars: number): z.ZodType<Tag[]> {
  return z.preprocess(
    (tags) => (isObject(tags) ? asTagList(tags as Record<string, string>) : tags),
    z
      .array(message(tagFields(maxChars)))
      .max(limits.batchItems)
      .default([]),
  );
}

export function asTagList(tags: Record<string, string>): Tag[] {
  return Object.entries(tags).map(([key, value]) => ({ key, value }));
}

export function byKey(tags: Tag[]): Record<string, string> {
  return Object.fromEntries(tags.map(({ key, value }) => [key, value]));
}

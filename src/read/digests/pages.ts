import { chunksWithin } from "../../model/lists.ts";
import type { Volume } from "../../store/storage.ts";
import { CHARS_PER_CALL } from "../../store/volume/digests/load.ts";

/** Naming a digest in a call weighs this much, so that the names in one call fit a bound value. */
const NAMING_CHARS = 1000;

/** Shares digests among calls. `charsOf` tells how much is wanted of one. */
export function pagesOf<T extends { volume: Volume }>(
  digests: T[],
  charsOf: (digest: T) => number,
): [Volume, T[]][] {
  return [...Map.groupBy(digests, ({ volume }) => volume)].flatMap(([volume, own]) => {
    const pages = chunksWithin(own, CHARS_PER_CALL, (digest) => charsOf(digest) + NAMING_CHARS);
    return Array.from(pages, (page): [Volume, T[]] => [volume, page]);
  });
}

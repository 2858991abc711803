import { type Question, Search } from "../store/sql/search/search.ts";
import type { Listed } from "../store/sql/search/subject.ts";
import type { Control } from "../store/storage.ts";
import { findPage, type Page, type PageRequest } from "./page.ts";

/** Gives one page of experiments, runs or items. Traces and sessions have files of their own. */
export async function searchList<T>(
  control: Control,
  subject: Listed<T>,
  question: Question,
  page: PageRequest,
): Promise<{ found: T[]; next: Page["next"] }> {
  const { ids, found, next } = await findPage(control, new Search(subject, question), page);
  const rows = found.flatMap(({ packed }) => (packed ? [subject.unpack({ packed })] : []));
  return { found: rows.length === ids.length ? rows : await subject.load(control, ids), next };
}

import { withFreshTotals } from "../ingest/totals.ts";
import { type Experiment, loadExperiments } from "../store/control/experiments/experiments.ts";
import { EXPERIMENTS } from "../store/control/experiments/fields.ts";
import { RUNS } from "../store/control/runs/fields.ts";
import { loadRuns, type Run } from "../store/control/runs/runs.ts";
import { type Question, Search } from "../store/sql/search/search.ts";
import type { Control, Storage } from "../store/storage.ts";
import { listSessions, type Session } from "../store/volume/queries/sessions.ts";
import { findPage, type Page, type PageRequest } from "./page.ts";

// Each function here gives one page of a list. Traces are harder to search, and have search.ts.

export async function searchExperiments(
  control: Control,
  question: Question,
  page: PageRequest,
): Promise<{ experiments: Experiment[]; next: Page["next"] }> {
  const { ids, next } = await findPage(control, new Search(EXPERIMENTS, question), page);
  return { experiments: await loadExperiments(control, ids.map(Number)), next };
}

export async function searchRuns(
  control: Control,
  question: Question,
  page: PageRequest,
): Promise<{ runs: Run[]; next: Page["next"] }> {
  const { ids, next } = await findPage(control, new Search(RUNS, question), page);
  return { runs: await loadRuns(control, ids), next };
}

export async function searchSessions(
  storage: Storage,
  { experimentId, sinceMs, limit }: { experimentId: number; sinceMs: number; limit: number },
  after: [lastStartMs: number, id: string] | undefined,
): Promise<{ sessions: Session[]; next: typeof after }> {
  // Asking for one session more than the page holds shows whether there is a next page.
  const found = await withFreshTotals(storage, [experimentId], (view) =>
    listSessions(view, { experimentId, sinceMs, limit: limit + 1 }, after),
  );
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { sessions: found.slice(0, limit), next: last && [last.lastStartMs, last.id] };
}

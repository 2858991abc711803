import { ARCHIVE_NOW_TAG } from "../src/model/trace-keys.ts";
import { Refusal, type Remote, unlessMissing, withQuery } from "./http.ts";

// These functions use only MLflow's API, so they work on an MLflow server as well as on Spanloft.

const EXPERIMENTS = "/api/2.0/mlflow/experiments";

export interface Experiment {
  experiment_id: string;
  name: string;
  tags?: { key: string; value: string }[];
}

export const isId = (text: string): boolean => /^\d+$/.test(text);

async function lookUp(server: Remote, path: string): Promise<Experiment | undefined> {
  const reply = server.json<{ experiment: Experiment }>("GET", `${EXPERIMENTS}/${path}`);
  return (await reply.catch(unlessMissing))?.experiment;
}

function byName(server: Remote, experiment_name: string): Promise<Experiment | undefined> {
  return lookUp(server, withQuery("get-by-name", { experiment_name }));
}

export async function findExperiment(server: Remote, idOrName: string): Promise<Experiment> {
  const found =
    (isId(idOrName) && (await lookUp(server, `get?experiment_id=${idOrName}`))) ||
    (await byName(server, idOrName));
  if (found) return found;
  throw new Error(`${server.url} has no experiment '${idOrName}'.`);
}

/** Returns the named experiments or, if none is named, all active ones, oldest first. */
export async function chooseExperiments(server: Remote, named: string[]): Promise<Experiment[]> {
  if (named.length > 0) {
    const found = await Promise.all(named.map((each) => findExperiment(server, each)));
    return [...new Map(found.map((each) => [each.experiment_id, each])).values()];
  }
  const all: Experiment[] = [];
  let page_token: string | undefined;
  do {
    const page = await server.json<{ experiments?: Experiment[]; next_page_token?: string }>(
      "POST",
      `${EXPERIMENTS}/search`,
      { max_results: 1000, view_type: "ACTIVE_ONLY", page_token },
    );
    all.push(...(page.experiments ?? []));
    page_token = page.next_page_token;
  } while (page_token);
  return all.sort((a, b) => Number(a.experiment_id) - Number(b.experiment_id));
}

/** The ID of the experiment with this name, which is created with these tags if there is none. */
export async function ensureExperiment(
  server: Remote,
  { name, tags = [] }: Pick<Experiment, "name" | "tags">,
): Promise<string> {
  const existing = await byName(server, name);
  if (existing) return existing.experiment_id;
  // The `archiveNow` tag was a request to the source server. Copied here, it would start an
  // archival.
  const body = { name, tags: tags.filter(({ key }) => key !== ARCHIVE_NOW_TAG) };
  const created = await server
    .json<Experiment>("POST", `${EXPERIMENTS}/create`, body)
    .catch(async (error: unknown) => {
      // A retry of this request, or another import, may have just created the experiment.
      return (error instanceof Refusal && (await byName(server, name))) || Promise.reject(error);
    });
  return created.experiment_id;
}

/** Returns the ID of the experiment to import into. A new name is created, but an ID must exist. */
export async function destinationOf(server: Remote, idOrName: string): Promise<string> {
  if (isId(idOrName)) return (await findExperiment(server, idOrName)).experiment_id;
  return ensureExperiment(server, { name: idOrName });
}

/** Asks the server to archive all of an experiment's traces at its next pass, however young. */
export async function requestArchival(server: Remote, experiment_id: string): Promise<void> {
  const tag = { experiment_id, key: ARCHIVE_NOW_TAG, value: "{}" };
  await server.json("POST", `${EXPERIMENTS}/set-experiment-tag`, tag);
}

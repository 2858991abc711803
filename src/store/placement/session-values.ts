import { atOnce } from "../../model/at-once.ts";
import { Fault } from "../../model/fault.ts";
import { limits, MiB } from "../../model/limits.ts";
import { chunksWithin, sumOf } from "../../model/lists.ts";
import { BOUND_JSON_CHARS } from "../sql/bound.ts";
import type { Field } from "../sql/search/field.ts";
import type { Subject } from "../sql/search/subject.ts";
import type { Volume } from "../storage.ts";
import { bindSessionValues } from "../volume/queries/assessment-fields.ts";
import {
  type AssessmentName,
  filterPresent,
  listAssessedSessions,
  loadSessionValues,
  type SessionKey,
  type SessionValue,
} from "../volume/queries/session-assessments.ts";
import { TRACES, tracesKnowing } from "../volume/queries/trace-fields.ts";
import type { Holder } from "./find.ts";

/** The memory that the most sessions which `limits.assessedSessions` allows may take. */
const SESSIONS_BYTES = 12 * MiB;

/**
 * Gives the subject with which to search the traces of these volumes. If the query's fields read
 * assessments, it knows those of the sessions that have traces in more than one volume.
 */
export async function tracesAcross(
  holders: Holder[],
  experimentIds: number[],
  fields: Field[],
): Promise<Subject> {
  const volumes = holders.map(({ volume }) => volume);
  const names = new Map(
    fields.flatMap(({ assessed }) =>
      assessed ? [[`${assessed.kind}.${assessed.name}`, assessed]] : [],
    ),
  );
  if (volumes.length < 2 || names.size === 0) return TRACES;
  const known = new Map<string, string>();
  for (const [field, name] of names) {
    const values = await loadSpanning(volumes, experimentIds, name);
    if (values.length > 0) known.set(field, bindSessionValues(values));
  }
  if (sumOf(known.values(), ({ length }) => length) > BOUND_JSON_CHARS) throw tooManySessions();
  return tracesKnowing(known);
}

const keyOf = ({ experimentId, session }: SessionKey): string => `${experimentId} ${session}`;

async function loadSpanning(
  volumes: Volume[],
  experimentIds: number[],
  name: AssessmentName,
): Promise<SessionValue[]> {
  let count = 0;
  const assessed = await atOnce(volumes, async (volume) => {
    const room = limits.assessedSessions - count;
    const sessions = await listAssessedSessions(volume, experimentIds, name, room + 1);
    count += sessions.length;
    if (count > limits.assessedSessions) throw tooManySessions();
    volume.lease.count("spanRefs", (SESSIONS_BYTES * count) / limits.assessedSessions);
    return sessions;
  });
  const present = await atOnce(volumes, (volume) => {
    const elsewhere = assessed.filter((_, index) => volumes[index] !== volume).flat();
    return inChunks(elsewhere, (some) => filterPresent(volume, some));
  });
  const spanning = new Set(present.flat().map(keyOf));
  const values = await atOnce(volumes.entries(), ([index, volume]) => {
    const own = assessed[index]?.filter((each) => spanning.has(keyOf(each))) ?? [];
    return inChunks(own, (some) => loadSessionValues(volume, some, name));
  });
  return values.flat();
}

async function inChunks<T>(
  sessions: SessionKey[],
  load: (some: SessionKey[]) => Promise<T[]>,
): Promise<T[]> {
  const found: T[][] = [];
  const weigh = (each: SessionKey): number => JSON.stringify(each).length;
  for (const chunk of chunksWithin(sessions, BOUND_JSON_CHARS, weigh))
    found.push(await load(chunk));
  return found.flat();
}

function tooManySessions(): Fault {
  return new Fault(
    "invalid",
    "Too many sessions have an assessment of this name to match them across the databases. " +
      "Filter on assessment.name and assessment.value, which finds only the assessed traces.",
  );
}

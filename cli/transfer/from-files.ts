import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Fault } from "../../src/model/fault.ts";
import { decodeUtf8 } from "../../src/model/text.ts";
import { parseJson } from "../../src/otlp/value-json.ts";
import type { Experiment } from "../experiments.ts";
import { note } from "../terminal.ts";
import { type Batch, countByTrace, type ReadAttachment } from "./batch.ts";
import {
  ATTACHMENTS,
  attachmentFile,
  EXPERIMENT_FILE,
  type ExperimentFile,
  INFO_SUFFIX,
  infoFileOf,
  SPAN_COUNT,
} from "./folder.ts";
import { readOtlpFile } from "./otlp-file.ts";
import { inRequests } from "./send-spans.ts";
import type { Arrival } from "./store.ts";
import type { Tally } from "./tally.ts";
import { type TraceInfo, toTraceInfo } from "./trace-info.ts";

const OTLP_NAME = /\.(?:otlp|pb|binpb|protobuf|bin|json|jsonl|ndjson|gz)$/i;

type DestinationOf = (experiment: Experiment | undefined) => Promise<string | undefined>;

const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * Lists the files to import from a path. For a folder, those at any depth whose names suggest OTLP.
 */
export function listFiles(path: string): string[] {
  if (!existsSync(path)) throw new Error(`${path} does not exist.`);
  const files = statSync(path).isDirectory() ? walk(path) : [path];
  if (files.length === 0) throw new Error(`${path} holds no OTLP files.`);
  return files;
}

function walk(folder: string): string[] {
  const names = readdirSync(folder).sort(byName);
  return names.flatMap((name) => {
    const path = join(folder, name);
    if (name.startsWith(".") || (name === ATTACHMENTS && names.includes(EXPERIMENT_FILE)))
      return [];
    if (statSync(path).isDirectory()) return walk(path);
    if (OTLP_NAME.test(name)) return [path];
    note(`Passing over ${path}. Name it to import it.`);
    return [];
  });
}

export async function* readFiles(
  files: string[],
  destinationOf: DestinationOf,
  tally: Tally,
): AsyncGenerator<Arrival> {
  const pairedInfoFiles = new Set(files.map(infoFileOf));
  for (const file of files) {
    try {
      if (basename(file) === EXPERIMENT_FILE) {
        // Create the experiment now, so that it is imported even if it has no traces.
        const experiment = readExperiment(file);
        await destinationOf(experiment);
        checkComplete(dirname(file), experiment?.batches);
      } else if (!file.endsWith(INFO_SUFFIX)) yield* readSpansFile(file, destinationOf, tally);
      else if (!pairedInfoFiles.has(file)) {
        throw new Fault(
          "invalid",
          "It is read with its file of spans, which is missing or not named.",
        );
      }
    } catch (error) {
      tally.noteOrThrow(file, error, []);
    }
  }
}

async function* readSpansFile(
  file: string,
  destinationOf: DestinationOf,
  tally: Tally,
): AsyncGenerator<Arrival> {
  const infoFile = infoFileOf(file);
  const isOfExport = infoFile !== undefined && existsSync(infoFile);
  const experiment = isOfExport ? readExperiment(join(dirname(file), EXPERIMENT_FILE)) : undefined;
  const common = {
    origin: file,
    experimentId: await destinationOf(experiment),
    readAttachment: attachmentsIn(dirname(file)),
  };
  if (isOfExport) {
    // The file of spans may be empty: a client can send a trace's info, and fail before any span.
    const spans = statSync(file).size > 0 ? [...readOtlpFile(file, tally)] : [];
    const infos = readInfos(infoFile, tally);
    tally.problems.push(...mismatches({ spans, infos }).map((each) => `${file}: ${each}`));
    yield { ...common, spans, infos };
  } else {
    for (const spans of inRequests(readOtlpFile(file, tally)))
      yield { ...common, spans, infos: [] };
  }
}

/**
 * Compares an export's file of spans with its file of infos. A file that was cut between two traces
 * looks whole by itself, so only the comparison shows that something is missing.
 */
function mismatches({ spans, infos }: Batch): string[] {
  const countOf = countByTrace(spans);
  const undescribed = new Set(spans.map(({ traceId }) => traceId));
  const problems: string[] = [];
  for (const { id, traceId, fields } of infos) {
    undescribed.delete(traceId);
    const [found, exported] = [countOf(traceId), Number(fields.get(SPAN_COUNT) ?? 0)];
    if (found < exported) problems.push(`It has ${found} of the ${exported} spans of ${id}.`);
  }
  for (const traceId of undescribed) {
    problems.push(`The tags and assessments of tr-${traceId} are not in its ${INFO_SUFFIX} file.`);
  }
  return problems;
}

function checkComplete(folder: string, batches: ExperimentFile["batches"]): void {
  if (batches === null) throw new Fault("invalid", "The export that wrote this did not finish.");
  // A batch that has lost only one of its two files is reported when the other is read.
  const names = readdirSync(folder).map((name) => infoFileOf(name) ?? name);
  const found = new Set(names.filter((name) => name.endsWith(INFO_SUFFIX))).size;
  if (found >= (batches ?? 0)) return;
  throw new Fault("invalid", `The folder has ${found} of the export's ${batches} batches.`);
}

function readExperiment(file: string): ExperimentFile | undefined {
  if (!existsSync(file)) return undefined;
  try {
    const experiment: ExperimentFile = JSON.parse(decodeUtf8(readFileSync(file)));
    if (typeof experiment.name !== "string") throw new Error("it has no name");
    return experiment;
  } catch (error) {
    const reason = (error as Error).message;
    throw new Fault("invalid", `${EXPERIMENT_FILE} does not describe an experiment: ${reason}.`);
  }
}

function readInfos(file: string, tally: Tally): TraceInfo[] {
  // Each line is decoded as UTF-8 by itself, so that a broken character spoils only its own line.
  const lines = readFileSync(file, "latin1").split("\n");
  return lines.flatMap((bytes, index) => {
    try {
      const line = decodeUtf8(Buffer.from(bytes, "latin1"));
      if (line.trim() === "") return [];
      const info = toTraceInfo(parseJson(line));
      if (!info.traceId) throw new Fault("invalid", "Its trace_id is not 32 hex digits.");
      return [info];
    } catch (error) {
      tally.noteOrThrow(`${file}, line ${index + 1}`, error);
      return [];
    }
  });
}

function attachmentsIn(folder: string): ReadAttachment {
  return async (info, id) => {
    const file = attachmentFile(folder, info, id);
    return existsSync(file) ? readFile(file) : undefined;
  };
}

import { Fault } from "../../src/model/fault.ts";
import { METADATA, TAGS } from "../../src/model/trace-keys.ts";
import { decodeSpans } from "../../src/otlp/decode.ts";
import { protobufFromTracesJson } from "../../src/otlp/from-traces-json.ts";
import { member } from "../../src/otlp/value.ts";
import { parseJson } from "../../src/otlp/value-json.ts";
import { chooseExperiments, type Experiment } from "../experiments.ts";
import { headerValue, parseHttpUrl, Remote, withQuery } from "../http.ts";
import { counted } from "../terminal.ts";
import { countByTrace, readBatches, type SpanSource } from "./batch.ts";
import type { Arrival } from "./store.ts";
import type { Tally } from "./tally.ts";
import { mapAt, searchTraces, type TraceInfo } from "./trace-info.ts";

/**
 * The route from which MLflow's own UI reads spans. No other route returns them wherever they are
 * kept (database, artifact store or archive), even for an incomplete trace, and without needing
 * credentials for a bucket.
 */
const TRACE_FILES = "/ajax-api/2.0/mlflow/get-trace-artifact";

interface MlflowSelection {
  /** The names or IDs of the experiments to import. An empty list means all of them. */
  experiments: string[];
  filter: string | undefined;
}

export async function* readMlflow(
  url: string,
  selection: MlflowSelection,
  destinationOf: (experiment: Experiment) => Promise<string>,
  tally: Tally,
): AsyncGenerator<Arrival> {
  const mlflow = new Remote(
    parseHttpUrl(url, "MLflow's address"),
    credentials(),
    "Set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.",
  );
  const readFile = ({ id }: TraceInfo, attachment?: string): Promise<Buffer> =>
    mlflow.bytes("GET", withQuery(TRACE_FILES, { request_id: id, path: attachment }));
  const source: SpanSource = {
    tracesPerRead: 1,
    readsAtOnce: 8,
    async read([info]: [TraceInfo]) {
      if (!info.traceId) throw new Fault("invalid", "Its ID is not 32 hex digits.");
      const text = (await readFile(info)).toString();
      const spans = [...decodeSpans(protobufFromTracesJson(text, info.traceId))];
      const [found, expected] = [countByTrace(spans)(info.traceId), leastSpansOf(info)];
      // Report the gap but keep these spans, since MLflow itself may never have received the
      // others.
      if (found < expected) {
        tally.problems.push(
          `${info.id}: MLflow gave ${counted(found, "span")}, but the trace has at least ${expected}.`,
        );
      }
      return spans;
    },
  };

  for (const experiment of await chooseExperiments(mlflow, selection.experiments)) {
    const origin = `Experiment '${experiment.name}'`;
    const experimentId = await tally.tolerate(origin, () => destinationOf(experiment), [400]);
    if (experimentId === undefined) continue;
    const pages = searchTraces(mlflow, experiment.experiment_id, selection.filter);
    for await (const batch of readBatches(pages, source, tally)) {
      yield { ...batch, origin, experimentId, readAttachment: readFile };
    }
  }
}

/**
 * The fewest spans that a trace can have, by its info. MLflow's SDK records the exact number. For a
 * trace that arrived as OTLP, MLflow shows only that it has some. We do not need this to notice an
 * answer that is cut short, because that is not valid JSON.
 */
function leastSpansOf({ fields }: TraceInfo): number {
  const stats = mapAt(fields, "trace_metadata").get(METADATA.sizeStats);
  const stated = typeof stats === "string" ? member(parseJson(stats), "num_spans") : undefined;
  if (typeof stated === "bigint") return Number(stated);
  return mapAt(fields, "tags").has(TAGS.spansLocation) ? 1 : 0;
}

/**
 * Reads MLflow's credentials from the same variables as its own client, with the same precedence.
 */
function credentials(): Record<string, string> {
  const { MLFLOW_TRACKING_USERNAME: user, MLFLOW_TRACKING_PASSWORD: password } = process.env;
  if (user && password) {
    return { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` };
  }
  const token = process.env.MLFLOW_TRACKING_TOKEN?.trim();
  return token ? { authorization: `Bearer ${headerValue(token, "MLFLOW_TRACKING_TOKEN")}` } : {};
}

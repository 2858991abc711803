import { type Command, UsageError } from "../command.ts";
import { connect } from "../connection.ts";
import { destinationOf, type Experiment, ensureExperiment } from "../experiments.ts";
import { isHttpUrl } from "../http.ts";
import { listFiles, readFiles } from "../transfer/from-files.ts";
import { readMlflow } from "../transfer/from-mlflow.ts";
import { forEachAtOnce } from "../transfer/pool.ts";
import { storeBatch } from "../transfer/store.ts";
import { Tally } from "../transfer/tally.ts";

/** Several batches are in progress at once, so that one can be read while the others are stored. */
const BATCHES_AT_ONCE = 3;

export const importTraces: Command = {
  name: "import",
  summary: "Bring in traces from OTLP files, an export, or a running MLflow server",
  operands: ["SOURCE..."],
  options: {
    experiment: { value: "NAME|ID", help: "put all in this experiment; a new name is created" },
    "source-experiment": {
      value: "NAME|ID",
      repeats: true,
      help: "take only this one of MLflow's",
    },
    filter: { value: "TEXT", help: "take only MLflow's traces that match" },
  },
  notes: `SOURCE is a file, a folder, or the address of an MLflow server. Files may be OTLP protobuf,
JSON or JSON lines, gzipped or not. Running it again adds only what is missing.`,

  async run(args) {
    const mlflowUrl = args.operands.find(isHttpUrl);
    const selection = { experiments: args.list("source-experiment"), filter: args.text("filter") };
    if (mlflowUrl && args.operands.length > 1) {
      throw new UsageError("Give either files and folders, or one MLflow server.");
    }
    if (!mlflowUrl && (selection.filter || selection.experiments.length > 0)) {
      throw new UsageError("--source-experiment and --filter need an MLflow server as the source.");
    }
    const files = mlflowUrl ? [] : args.operands.flatMap(listFiles);

    const server = connect(args);
    const named = args.text("experiment");
    const chosen = named && (await destinationOf(server, named));
    const homeOf = async (experiment: Experiment): Promise<string> =>
      chosen ?? ensureExperiment(server, experiment);

    const tally = new Tally("Imported");
    const arrivals = mlflowUrl
      ? readMlflow(mlflowUrl, selection, homeOf, tally)
      : readFiles(files, async (experiment) => (experiment ? homeOf(experiment) : chosen), tally);
    await forEachAtOnce(arrivals, BATCHES_AT_ONCE, (arrival) => storeBatch(server, arrival, tally));
    return tally.outcome();
  },
};

import { unescape as percentDecoded } from "node:querystring";
import { type Arguments, type Command, UsageError } from "../command.ts";
import { connect } from "../connection.ts";
import { chooseExperiments } from "../experiments.ts";
import { headerValue, isHttpUrl, parseHttpUrl, Remote, unlessMissing } from "../http.ts";
import { attachmentPath, type ReadAttachment, readBatches } from "../transfer/batch.ts";
import { spansOn } from "../transfer/from-spanloft.ts";
import { forEachAtOnce } from "../transfer/pool.ts";
import { type Receiver, sendSpans } from "../transfer/send-spans.ts";
import { Tally } from "../transfer/tally.ts";
import { claimFolder, type Format, writeExperiment } from "../transfer/to-files.ts";
import { experimentIdOf, searchTraces } from "../transfer/trace-info.ts";

/**
 * The variable that holds the destination's headers. We do not read OTEL_EXPORTER_OTLP_HEADERS,
 * because it often holds a key for Spanloft, which must not be sent to another server.
 */
const HEADERS = "SPANLOFT_EXPORT_HEADERS";

export const exportTraces: Command = {
  name: "export",
  summary: "Write traces as OTLP, to a folder or an endpoint",
  operands: ["DESTINATION"],
  options: {
    experiment: { value: "NAME|ID", repeats: true, help: "only this experiment (default: all)" },
    filter: { value: "TEXT", help: `only traces that match, such as "trace.status = 'ERROR'"` },
    genai: { help: "rewrite mlflow.* attributes in OpenTelemetry's GenAI conventions" },
    format: { value: "protobuf|json", help: "of the files of spans (default protobuf)" },
  },
  notes: `DESTINATION is a new folder, which also gets tags, assessments and attachments, or the URL of
an OTLP/HTTP endpoint. Its headers come from ${HEADERS}, as name=value,name=value.`,

  async run(args) {
    const destination = args.operand;
    const receiver = isHttpUrl(destination) ? receiverAt(destination) : undefined;
    const format = formatOf(args, receiver !== undefined);
    const server = connect(args);
    const experiments = await chooseExperiments(server, args.list("experiment"));
    const filter = args.text("filter");
    // Try the filter before writing anything. Otherwise a mistyped one would leave a folder that is
    // not empty, which the next attempt would refuse.
    if (filter) await searchTraces(server, experiments[0]?.experiment_id ?? "0", filter).next();
    if (!receiver) claimFolder(destination);

    const tally = new Tally("Exported");
    const source = spansOn(server, args.flag("genai"), tally);
    const readAttachment: ReadAttachment = (info, id) =>
      server.bytes("GET", attachmentPath(experimentIdOf(info), info, id)).catch(unlessMissing);

    for (const experiment of experiments) {
      const pages = searchTraces(server, experiment.experiment_id, filter, tally.problems);
      const batches = readBatches(pages, source, tally);
      if (receiver) {
        const origin = `Experiment '${experiment.name}'`;
        await forEachAtOnce(batches, 2, ({ spans }) => sendSpans(receiver, spans, origin, tally));
      } else {
        const to = { root: destination, format };
        await writeExperiment(to, experiment, batches, readAttachment, tally);
      }
    }
    return tally.outcome();
  },
};

function formatOf(args: Arguments, isEndpoint: boolean): Format {
  const format = args.text("format") ?? "protobuf";
  if (format === "protobuf" || (format === "json" && !isEndpoint)) return format;
  throw new UsageError("--format must be protobuf or, for a folder, json.");
}

function receiverAt(text: string): Receiver {
  const url = parseHttpUrl(text, "DESTINATION");
  const pairs = process.env[HEADERS]?.split(",").filter((pair) => pair.trim()) ?? [];
  const headers = pairs.map((pair) => {
    const [, name, value = ""] = /^\s*([\w.-]+)\s*=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new Error(`${HEADERS} must have the form name=value,name=value.`);
    return [name.toLowerCase(), headerValue(percentDecoded(value.trim()), HEADERS)];
  });
  return {
    server: new Remote(url, Object.fromEntries(headers), `Give it a key in ${HEADERS}.`),
    path: url === new URL(url).origin ? "/v1/traces" : "",
    headers: {},
  };
}

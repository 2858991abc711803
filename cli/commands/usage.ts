import { limits } from "../../src/model/limits.ts";
import { TRACE_DIMENSIONS } from "../../src/model/trace-keys.ts";
import { durationMsOf, instantMsOf } from "../../src/search/quantities.ts";
import { type Arguments, type Command, UsageError } from "../command.ts";
import { connect } from "../connection.ts";
import { csv } from "../csv.ts";
import { chooseExperiments } from "../experiments.ts";
import type { Remote } from "../http.ts";
import { readQuantity } from "../quantities.ts";
import { table } from "../terminal.ts";

/** Only a call has these. One trace can have calls of several models, so they count calls. */
const OF_CALL = ["model", "model_family", "provider"];
const DIMENSIONS = `${[...TRACE_DIMENSIONS, ...OF_CALL].join(", ")},\ntag.<key> and metadata.<key>`;
const ROWS_IN_TABLE = 20;

interface Point {
  dimensions: Record<string, string>;
  values: Record<string, number>;
  others?: boolean;
}

/** A figure is null if it is not known, as is the cost of calls that all lack a price. */
type Figures = Record<string, number | null>;

interface Group {
  /** Null for the group of all those below the top ones. */
  by: Record<string, string> | null;
  figures: Figures;
}

/** Takes a name as a filter does: in any case, and with a key that may be quoted. */
function dimensionOf(text: string): string {
  const name = text.toLowerCase();
  if (TRACE_DIMENSIONS.includes(name) || OF_CALL.includes(name)) return name;
  const [, kind, , key] = /^(tag|metadata)s?\.([`'"]?)(.+)\2$/is.exec(text) ?? [];
  if (kind) return `${kind.toLowerCase()}.${key}`;
  throw new UsageError(`'${text}' is not a dimension. They are ${DIMENSIONS}.`);
}

function dimensionsOf(args: Arguments): string[] {
  const named = args.list("by").flatMap((list) => list.split(","));
  if (named.length === 0) return ["model_family"];
  return [...new Set(named.map((name) => dimensionOf(name.trim())))];
}

function timeOf(option: string, text: string): number {
  const complaint = `--${option} must be a duration such as 30d, or a day such as 2026-12-31.`;
  if (/^\d{4}-/.test(text)) return readQuantity(text, instantMsOf, complaint);
  if (/\d\s*m$/i.test(text)) {
    throw new UsageError(`--${option} ${text} could be minutes or months. Write 5min, or 90d.`);
  }
  // A number without a unit would be read as milliseconds.
  if (!/^\d.*[a-z]$/i.test(text)) throw new UsageError(complaint);
  return Math.max(Date.now() - Math.round(readQuantity(text, durationMsOf, complaint)), 0);
}

function topOf(args: Arguments): number {
  const text = args.text("top");
  if (text === undefined) {
    return args.flag("csv") || args.flag("json") ? limits.metricCells : ROWS_IN_TABLE;
  }
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new UsageError("--top must be a whole number above 0.");
}

async function experimentsOf(server: Remote, args: Arguments): Promise<string[]> {
  const experiments = await chooseExperiments(server, args.list("experiment"));
  if (experiments.length <= limits.experimentsInSearch) {
    return experiments.map(({ experiment_id }) => experiment_id);
  }
  throw new UsageError(
    `Choose at most ${limits.experimentsInSearch} experiments with --experiment.`,
  );
}

async function loadGroups(args: Arguments, by: string[], counts: string[]): Promise<Group[]> {
  const until = args.text("until");
  const startMs = timeOf("since", args.text("since") ?? "30d");
  const endMs = until ? timeOf("until", until) - 1 : undefined;
  if (endMs !== undefined && endMs < startMs)
    throw new UsageError("--since must be before --until.");
  const top = topOf(args);
  const server = connect(args);
  const { data_points } = await server.json<{ data_points: Point[] }>(
    "POST",
    "/api/3.0/mlflow/traces/metrics",
    {
      experiment_ids: await experimentsOf(server, args),
      view_type: counts.includes("call_count") ? "CALLS" : "TRACES",
      metric_name: "total_cost",
      aggregations: [{ aggregation_type: "SUM" }],
      beside: counts,
      dimensions: by,
      filters: args.list("filter"),
      start_time_ms: startMs,
      end_time_ms: endMs,
      top,
      // One page holds them all, so that every group is of the same moment.
      max_results: top + 1,
    },
  );
  return data_points.map(({ dimensions, values, others }) => ({
    by: others ? null : dimensions,
    figures: {
      cost: values.SUM ?? null,
      ...Object.fromEntries(counts.map((name) => [name, values[name] ?? 0])),
    },
  }));
}

function totalOf(groups: Group[], columns: string[]): Figures {
  const sum = (column: string): number | null => {
    const known = groups.flatMap(({ figures }) => figures[column] ?? []);
    if (known.length === 0 && column === "cost") return null;
    // A cost has no more than twelve decimals, so rounding removes only the error of adding doubles.
    return Number(known.reduce((a, b) => a + b, 0).toFixed(12));
  };
  return Object.fromEntries(columns.map((column) => [column, sum(column)]));
}

function formatted(column: string, value: number | null | undefined): string {
  if (value === null || value === undefined) return "-";
  if (column !== "cost") return value.toLocaleString("en");
  // Cents alone would show a small cost as nothing.
  const digits = value > 0 && value < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return value.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export const usage: Command = {
  name: "usage",
  summary: "Show cost and tokens by user, model, tag or the like, the highest cost first",
  options: {
    by: { value: "DIMENSION", repeats: true, help: "what to group by (default: model_family)" },
    since: { value: "30d|DAY", help: "from this long ago, or from this day in UTC (default: 30d)" },
    until: { value: "1d|DAY", help: "up to this long ago, or up to the start of this day" },
    experiment: { value: "NAME|ID", repeats: true, help: "only this experiment (default: all)" },
    filter: { value: "TEXT", help: `only what matches, such as "tag.plan = 'free'"` },
    top: { value: "N", help: `how many groups (default: ${ROWS_IN_TABLE} in a table, else all)` },
    csv: { help: "print CSV that is safe in a spreadsheet" },
  },
  notes: `The dimensions are ${DIMENSIONS}. The rows add up to the total.`,
  async run(args) {
    const by = dimensionsOf(args);
    const rowCount = by.some((name) => OF_CALL.includes(name)) ? "call_count" : "trace_count";
    const counts = ["unpriced_calls", rowCount, "input_tokens", "output_tokens", "total_tokens"];
    const groups = await loadGroups(args, by, counts);
    const columns = ["cost", ...counts];
    const total = totalOf(groups, columns);
    const json = { groups: groups.map((group) => ({ by: group.by, ...group.figures })), total };
    const namesOf = (group: Group, none: string): string[] =>
      by.map((name) => (group.by ? group.by[name] || none : "(others)"));

    if (args.flag("csv")) {
      const rows = groups.map((group) => [
        ...namesOf(group, ""),
        ...columns.map((column) => group.figures[column] ?? null),
      ]);
      return { json, lines: csv([[...by, ...columns], ...rows]) };
    }
    const cells = (figures: Figures): string[] =>
      columns.map((column) => formatted(column, figures[column]));
    const lines = table([
      [...by, ...columns].map((column) => column.toUpperCase()),
      ...groups.map((group) => [...namesOf(group, "(none)"), ...cells(group.figures)]),
      [...by.map((_, at) => (at === 0 ? "Total" : "")), ...cells(total)],
    ]);
    return { json, lines };
  },
};

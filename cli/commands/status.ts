import type { Status } from "../../src/archive/reports.ts";
import type { Command } from "../command.ts";
import { connect } from "../connection.ts";
import { counted, sized, table } from "../terminal.ts";

export const status: Command = {
  name: "status",
  summary: "Show the database's size, the archive's backlog and any warnings",
  notes: "Exits with 3 if there are warnings, so a monitor can call it.",
  async run(args) {
    const server = connect(args);
    const reply = await server.json<Status>("GET", "/api/v1/status", undefined, 3);
    const { database, backlog, archive } = reply;
    // A server of version 0.0.0 has one database, and does not send this list.
    const hasSeveral = reply.volumes?.length > 1;
    const size = `${sized(database.bytes)} of ${sized(database.limit_bytes)}`;
    const lines = table([
      ["Server", server.url],
      [hasSeveral ? "First database" : "Database", size],
      ...(hasSeveral ? [["All databases", describeCapacity(reply)]] : []),
      ["Not archived", `${counted(backlog.traces, "trace")}, ${backlog.due_traces} due`],
      ["Archive", `${sized(archive.bytes)} in ${archive.url}`],
      ["Last pass", describePass(reply.last_pass)],
      // A server of version 0.0.0 does not send this list.
      ...(reply.unpriced_models ?? []).map((each) => ["No price", describeUnpriced(each)]),
    ]);
    return { json: reply, lines, problems: reply.warnings };
  },
};

function describeCapacity({ capacity, volumes }: Status): string {
  const inUse = volumes.filter(({ state }) => state !== "spare").length;
  const days = capacity.days_left === null ? "" : `, ${counted(capacity.days_left, "day")} left`;
  return `${sized(capacity.bytes)} of ${sized(capacity.limit_bytes)}, ${inUse} of ${volumes.length} in use${days}`;
}

function describeUnpriced({ model, provider, calls }: Status["unpriced_models"][number]): string {
  return `${model ?? "no model named"}${provider ? ` (${provider})` : ""}, ${counted(calls, "call")}`;
}

function describePass(pass: Status["last_pass"]): string {
  if (pass === null) return "none yet";
  const result = pass.error ? "failed" : pass.finished_ms ? "finished" : "not finished";
  return `${new Date(pass.started_ms).toISOString()}, ${result}`;
}

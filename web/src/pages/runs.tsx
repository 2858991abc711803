import type { VNode } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { listRuns, loadRun, type Run } from "../api/runs.ts";
import { searchTraces } from "../api/traces.ts";
import { Branch } from "../content/json-tree.tsx";
import { useLoad } from "../hooks/use-load.ts";
import { usePages } from "../hooks/use-pages.ts";
import { addressOf, runAddress } from "../lib/addresses.ts";
import { equals } from "../lib/filter.ts";
import { formatDuration, formatNumber, formatTime } from "../lib/format.ts";
import { useParam, useTitle } from "../shell/navigation.ts";
import { TraceTable } from "../traces/trace-table.tsx";
import { type Fact, Facts, State } from "../ui/facts.tsx";
import { Empty, Pending } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

const METRIC_COLUMNS = 6;

export function RunsPage({ experiment }: { experiment: string }): VNode {
  useTitle("Runs");
  const pages = usePages(experiment, listRuns);
  const columns = useMemo(() => columnsFor(pages.items), [pages.items]);
  const empty = (
    <Empty title="No runs yet">
      <p>
        <code>mlflow.genai.evaluate</code> and <code>mlflow.start_run</code> make them.
      </p>
    </Empty>
  );
  return (
    <div class="scroll">
      <Table pages={pages} columns={columns} addressOf={({ id }) => runAddress(id)} empty={empty} />
    </div>
  );
}

/** The latest runs' metrics get columns, so that evaluations can be compared down the page. */
function columnsFor(runs: Run[]): Column<Run>[] {
  const names = [...new Set(runs.flatMap(({ metrics }) => [...metrics.keys()]))];
  const figures: Column<Run>[] = [
    ...names.slice(0, METRIC_COLUMNS).map((name) => ({
      title: name,
      cell: ({ metrics }: Run) => formatNumber(metrics.get(name)),
    })),
    { title: "Duration", cell: ({ durationMs }) => formatDuration(durationMs) },
    { title: "Started", cell: ({ startMs }) => <span class="muted">{formatTime(startMs)}</span> },
  ];
  return [
    { title: "Run", width: "22%", cell: ({ name }) => name },
    { title: "State", width: "110px", cell: ({ state }) => <State state={state} /> },
    ...figures.map((column) => ({ ...column, isNumeric: true })),
  ];
}

export function RunPage({
  id,
  onExperiment,
}: {
  id: string;
  onExperiment(id: string): void;
}): VNode {
  const loaded = useLoad(id, (signal) => loadRun(id, signal));
  const run = loaded.value;
  useTitle(run?.name ?? "Run");
  useEffect(() => run && onExperiment(run.experiment), [run]);
  return run ? <RunDetail run={run} /> : <Pending loaded={loaded} />;
}

function RunDetail({ run }: { run: Run }): VNode {
  const { experiment } = run;
  const filter = equals("run_id", run.id);
  const query = { experiment, filter, order: useParam("order") };
  const pages = usePages(query, searchTraces);
  const metrics = [...run.metrics].map(([name, value]): Fact => [name, formatNumber(value)]);
  return (
    <div class="scroll">
      <header class="page-head">
        <div class="title-line">
          <span class="muted">Run</span>
          <h1 class="clip">{run.name}</h1>
          <State state={run.state} />
          <a class="push" href={addressOf("/traces", { experiment, filter })}>
            Filter its traces
          </a>
        </div>
        <Facts
          layout="line"
          facts={[
            ["Started", formatTime(run.startMs)],
            ["Duration", formatDuration(run.durationMs)],
            ["ID", run.id],
          ]}
        />
        {metrics.length > 0 && <Facts layout="tiles" facts={metrics} />}
        <div class="json">
          <Branch name="Parameters" value={run.params} openLevels={1} />
          <Branch name="Tags" value={run.tags} openLevels={0} />
        </div>
      </header>
      <TraceTable pages={pages} empty={<Empty title="No traces are linked to this run" />} />
    </div>
  );
}

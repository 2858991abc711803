import type { VNode } from "preact";
import { type Frame, type Metric, type Point, queryMetric } from "../api/metrics.ts";
import { searchTraces } from "../api/traces.ts";
import { useLoad } from "../hooks/use-load.ts";
import { addressOf } from "../lib/addresses.ts";
import { formatDuration, HOUR_MS } from "../lib/format.ts";
import { parseRange } from "../lib/time-range.ts";
import { useParam, useTitle } from "../shell/navigation.ts";
import { RangePicker } from "../ui/range-picker.tsx";
import { Pending } from "../ui/states.tsx";
import { CHARTS, type ChartSpec } from "./charts.ts";
import { Plot } from "./plot.tsx";
import { bucketMsFor } from "./series.ts";

interface Source {
  openedMs: number;
  frame: Frame;
  query(metric: Metric): Promise<Point[]>;
}

export function OverviewPage({ experiment }: { experiment: string }): VNode {
  useTitle("Overview");
  const range = useParam("range") ?? "7d";
  const loaded = useLoad(`${experiment} ${range}`, (signal) =>
    openSource(experiment, range, signal),
  );
  const source = loaded.value;
  return (
    <>
      <div class="toolbar">
        <RangePicker range={range} />
        <button type="button" onClick={loaded.reload}>
          Refresh
        </button>
        <span class="muted">
          {source &&
            `Each point covers ${formatDuration(source.frame.bucketMs)}. Drag across a chart to zoom.`}
        </span>
        <a class="push" href={addressOf("/traces", { experiment, range })}>
          Show these traces
        </a>
      </div>
      <div class="scroll charts">
        {source ? (
          CHARTS.map((spec) => <Chart key={spec.title} spec={spec} source={source} />)
        ) : (
          <Pending loaded={loaded} />
        )}
      </div>
    </>
  );
}

function Chart({
  spec,
  source: { openedMs, frame, query },
}: {
  spec: ChartSpec;
  source: Source;
}): VNode {
  const loaded = useLoad(String(openedMs), async () =>
    (await spec.load(frame, query)).filter(({ values }) => values.some((value) => value !== null)),
  );
  const series = loaded.value;
  return (
    <section class="card chart" aria-label={spec.title}>
      <h2>{spec.title}</h2>
      {series === undefined && <Pending loaded={loaded} />}
      {series?.length === 0 && <p class="state">Nothing in this range</p>}
      {series?.[0] && <Plot spec={spec} frame={frame} series={series} />}
    </section>
  );
}

async function openSource(experiment: string, range: string, signal: AbortSignal): Promise<Source> {
  const firstTraceMs = async (): Promise<number> => {
    const query = { experiment, filter: "", order: "timestamp ASC", limit: 1 };
    const [first] = (await searchTraces(query, undefined, signal)).items;
    return Math.min(first?.startMs ?? Number.POSITIVE_INFINITY, Date.now() - HOUR_MS);
  };
  const { startMs = await firstTraceMs(), endMs = Date.now() } = parseRange(range);
  const frame = { experiment, startMs, endMs, bucketMs: bucketMsFor(endMs - startMs) };
  // Charts that draw the same metric share one request.
  const running = new Map<Metric, Promise<Point[]>>();
  const query = (metric: Metric): Promise<Point[]> => {
    const points =
      running.get(metric) ??
      queryMetric(frame, metric, signal).finally(() => running.delete(metric));
    running.set(metric, points);
    return points;
  };
  return { openedMs: Date.now(), frame, query };
}

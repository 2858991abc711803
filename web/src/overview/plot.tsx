import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Frame } from "../api/metrics.ts";
import { useSize } from "../hooks/use-size.ts";
import { formatTick, formatTime } from "../lib/format.ts";
import { printRange } from "../lib/time-range.ts";
import { setParams } from "../shell/navigation.ts";
import type { ChartSpec } from "./charts.ts";
import { bucketStarts, type Series, sum } from "./series.ts";

// A canvas cannot use the theme's CSS variables, so these colours are chosen to suit both themes.
const PALETTE = ["#6474f0", "#22a899", "#e09b2d", "#b86ade", "#3ba0e0", "#d9689b"];
const AXIS: uPlot.Axis = {
  stroke: "#838a96",
  font: "11px system-ui, sans-serif",
  grid: { stroke: "#838a9622", width: 1 },
  ticks: { show: false },
};

interface Props {
  spec: ChartSpec;
  frame: Frame;
  series: Series[];
}

export function Plot({ spec, frame, series }: Props): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(holder);
  const [hovered, setHovered] = useState<number>();
  const colorOf = (at: number): string | undefined => series[at]?.color ?? PALETTE[at];
  const starts = bucketStarts(frame);

  useLayoutEffect(() => {
    if (holder.current === null || width === 0) return;
    const isBars = spec.shape === "bars";
    // uPlot does not stack bars. So each series is drawn from zero to the top of its part of the
    // stack, and the lower series are drawn over it.
    const layers = series
      .map(({ values }, at) => ({
        values: isBars
          ? values.map(
              (_, bucket) =>
                sum(series.slice(0, at + 1).map((each) => each.values[bucket])) || null,
            )
          : values,
        style: isBars ? barStyle(colorOf(at)) : lineStyle(colorOf(at)),
      }))
      .reverse();
    const options: uPlot.Options = {
      ...optionsFor(spec, frame, setHovered),
      width,
      height,
      series: [{}, ...layers.map(({ style }) => style)],
    };
    const middles = starts.map((ms) => ms + frame.bucketMs / 2);
    const plot = new uPlot(
      options,
      [middles, ...layers.map(({ values }) => values)],
      holder.current,
    );
    return () => plot.destroy();
  }, [series, width, height]);

  return (
    <>
      <div ref={holder} class="plot" />
      <ul class="legend">
        {series.map(({ label, values, total }, at) => (
          <li key={label}>
            <i style={{ background: colorOf(at) }} /> {label}{" "}
            <b>
              {hovered === undefined
                ? total !== undefined && spec.format(total)
                : spec.format(values[hovered])}
            </b>
          </li>
        ))}
      </ul>
      {hovered !== undefined && (
        <span class="hovered-time muted">{formatTime(starts[hovered])}</span>
      )}
    </>
  );
}

function barStyle(fill?: string): uPlot.Series {
  return {
    fill,
    width: 0,
    paths: uPlot.paths.bars?.({ size: [0.75, 40] }),
    points: { show: false },
  };
}

function lineStyle(stroke?: string): uPlot.Series {
  return { stroke, width: 1.5, points: { show: true, size: 4, fill: stroke } };
}

function optionsFor(
  { format }: ChartSpec,
  frame: Frame,
  onHover: (bucket: number | undefined) => void,
): Omit<uPlot.Options, "width" | "height" | "series"> {
  const half = frame.bucketMs / 2;
  const zoom = (plot: uPlot): void => {
    const { left, width } = plot.select;
    if (width < 5) return;
    setParams({ range: printRange(plot.posToVal(left, "x"), plot.posToVal(left + width, "x")) });
  };
  return {
    ms: 1,
    padding: [10, 16, 0, 0],
    legend: { show: false },
    // The cursor is shared by all the charts. Presses are not, or one drag would zoom once per
    // chart.
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false },
      sync: {
        key: "overview",
        filters: { pub: (type) => type !== "mouseup" && type !== "mousedown" },
      },
    },
    scales: {
      x: { range: (_, first, last) => [first - half, last + half] },
      y: { range: (_, least, most) => [Math.min(least, 0), most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      {
        ...AXIS,
        grid: { show: false },
        size: 28,
        space: 70,
        values: (_, ticks) => ticks.map(formatTick),
      },
      { ...AXIS, size: 60, values: (_, ticks) => ticks.map(format) },
    ],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? undefined)], setSelect: [zoom] },
  };
}

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../cli/project.ts";
import type { JsonSpan, Source } from "./recorder.ts";
import type { Shape } from "./shapes.ts";

type Recorded = JsonSpan &
  Record<"startTimeUnixNano" | "endTimeUnixNano", string> & { parentSpanId?: string };

interface Recording {
  requests: {
    resourceSpans: { resource: object; scopeSpans: { scope: object; spans: Recorded[] }[] }[];
  }[];
}

const FOLDERS = ["frameworks", "langgraph", "recordings"];

function spansOf({ requests }: Recording): Recorded[] {
  const sources = new Map<string, Source>();
  return requests
    .flatMap(({ resourceSpans }) => resourceSpans)
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans.flatMap(({ scope, spans }) => {
        const key = JSON.stringify([resource, scope]);
        const source = sources.get(key) ?? { resource, scope };
        sources.set(key, source);
        return spans.map((span) => ({ ...span, source }));
      }),
    );
}

/**
 * Replays what real frameworks sent to the tests' recorders, with new IDs and times. MLflow's own
 * spans are left out, since they also name their trace in an attribute.
 */
export function recorded(): Shape {
  const recordings = FOLDERS.map((folder) => join(ROOT, "test/fixtures", folder))
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .sort()
    .map((path) => readFileSync(path, "utf8"))
    .filter((text) => !text.includes("mlflow.traceRequestId"))
    .map((text) => spansOf(JSON.parse(text)));
  return (recorder) => {
    const spans = recordings[Math.floor(recorder.random() * recordings.length)] as Recorded[];
    const ids = new Map<string, string>();
    const renamed = (id: string): string => {
      if (!ids.has(id)) ids.set(id, recorder.id(id.length / 2));
      return ids.get(id) as string;
    };
    const shiftNs =
      BigInt(recorder.startMs) * 1_000_000n - BigInt(spans[0]?.startTimeUnixNano ?? 0);
    return spans.map((span) => ({
      ...span,
      traceId: renamed(span.traceId),
      spanId: renamed(span.spanId),
      parentSpanId: span.parentSpanId && renamed(span.parentSpanId),
      startTimeUnixNano: String(BigInt(span.startTimeUnixNano) + shiftNs),
      endTimeUnixNano: String(BigInt(span.endTimeUnixNano) + shiftNs),
    }));
  };
}

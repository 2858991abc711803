import { useLayoutEffect } from "preact/hooks";
import type { TraceInfo } from "../api/traces.ts";
import type { Pages } from "../hooks/use-pages.ts";

/** The list that lies under an open trace, if there is one. */
let trail: Pages<TraceInfo> | undefined;

/** Lets a trace's page step through this list, and keep its rows up to date. */
export function useTrail(pages: Pages<TraceInfo>): void {
  useLayoutEffect(() => {
    trail = pages;
    return () => {
      if (trail === pages) trail = undefined;
    };
  }, [pages]);
}

export function neighboursOf(id: string): { previous?: string; next?: string } {
  const items = trail?.items ?? [];
  const at = items.findIndex((item) => item.id === id);
  return at < 0 ? {} : { previous: items[at - 1]?.id, next: items[at + 1]?.id };
}

export function noteVisit(info: TraceInfo): void {
  const at = trail?.items.findIndex(({ id }) => id === info.id) ?? -1;
  if (trail === undefined || at < 0) return;
  trail.visitedId = info.id;
  trail.merge([info]);
  if (at >= trail.items.length - 3) trail.loadMore();
}

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Trace } from "../api/traces.ts";
import { OwnerContext } from "../content/media.tsx";
import { Payload } from "../content/payload.tsx";
import { FeedbackPanel } from "../feedback/feedback-panel.tsx";
import { type Reviewer, useReviewer } from "../feedback/use-reviewer.ts";
import { setParams, useParam, useTitle } from "../shell/navigation.ts";
import { Empty, Pending } from "../ui/states.tsx";
import { SpanDetail } from "./span-detail.tsx";
import { SpanTree } from "./span-tree.tsx";
import { TraceHeader } from "./trace-header.tsx";
import { Tags, UsageByModel } from "./trace-summary.tsx";
import { buildTree, type Row, type Tree } from "./tree.ts";
import { useTrace } from "./use-trace.ts";

interface Props {
  id: string;
  /** Where "back" leads. */
  home: string;
  onExperiment(id: string): void;
}

export function TracePage({ id, home, onExperiment }: Props): VNode {
  const { loaded, info, problem } = useTrace(id);
  const spans = loaded.value?.spans;
  const tree = useMemo(() => buildTree(spans ?? []), [spans]);
  const [spanId, select] = useSelection();
  const selected =
    useMemo(() => tree.rows.find(({ span }) => span.id === spanId), [tree, spanId]) ?? tree.rows[0];
  const reviewer = useReviewer(id, selected?.span.id);
  useTitle(info?.name ?? "Trace");
  useLayoutEffect(() => info && onExperiment(info.experiment), [info?.experiment]);
  return (
    <>
      <TraceHeader id={id} trace={loaded.value} home={home} />
      {problem && (
        <p class="notice warn" role="status">
          This may be out of date. {problem.message}
        </p>
      )}
      {loaded.value && info ? (
        <Panes trace={{ ...loaded.value, info }} {...{ tree, selected, select, reviewer }} />
      ) : (
        <Pending loaded={loaded} />
      )}
    </>
  );
}

interface PanesProps {
  trace: Trace;
  tree: Tree;
  selected?: Row;
  select(id: string): void;
  reviewer: Reviewer;
}

function Panes({ trace, tree, selected, select, reviewer }: PanesProps): VNode {
  const { info, usage } = trace;
  const counted = useMemo(() => new Set(usage.models.flatMap(({ span_ids }) => span_ids)), [usage]);
  return (
    <OwnerContext.Provider value={info}>
      <div class="panes">
        {selected ? (
          <>
            <SpanTree tree={tree} selected={selected} counted={counted} onSelect={select} />
            <SpanDetail
              experiment={info.experiment}
              span={selected.span}
              isCounted={counted.has(selected.span.id)}
            />
          </>
        ) : (
          <>
            <Empty title="No spans have arrived" />
            <div class="detail-pane scroll stack">
              {info.input && <Payload value={info.input} side="user" />}
              {info.output && <Payload value={info.output} side="assistant" />}
            </div>
          </>
        )}
        <aside class="side-pane scroll stack">
          <FeedbackPanel
            info={info}
            selectedId={selected?.span.id}
            spans={trace.spans}
            reviewer={reviewer}
          />
          <UsageByModel usage={usage} experiment={info.experiment} />
          <Tags info={info} />
        </aside>
      </div>
    </OwnerContext.Provider>
  );
}

/**
 * Holds the selected span's ID. The address is updated a moment later, because browsers limit how
 * often it may change, and holding an arrow key would pass that limit.
 */
function useSelection(): [string | undefined, (id: string) => void] {
  const named = useParam("span");
  const [chosen, setChosen] = useState<string>();
  const path = useRef(location.pathname);
  useEffect(() => {
    if (chosen === undefined) return;
    const timer = setTimeout(() => {
      if (location.pathname === path.current) setParams({ span: chosen }, { replace: true });
      setChosen((latest) => (latest === chosen ? undefined : latest));
    }, 150);
    return () => clearTimeout(timer);
  }, [chosen]);
  return [chosen ?? named, setChosen];
}

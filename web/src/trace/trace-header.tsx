import type { VNode } from "preact";
import type { Trace } from "../api/traces.ts";
import { AddToDataset } from "../datasets/add-to-dataset.tsx";
import { useKeys } from "../hooks/use-keys.ts";
import { appVersionAddress, runAddress, sessionAddress, traceAddress } from "../lib/addresses.ts";
import { formatCount, formatDuration, formatTime } from "../lib/format.ts";
import { promptLinks } from "../prompts/prompt-links.tsx";
import { navigate } from "../shell/navigation.ts";
import { LinkedState, linkedText } from "../traces/filter-link.tsx";
import { useVisit } from "../traces/trail.ts";
import { CopyButton } from "../ui/copy-button.tsx";
import { Cost, Facts } from "../ui/facts.tsx";
import { Icon } from "../ui/icon.tsx";

interface Props {
  id: string;
  /** Undefined until the trace has loaded. */
  trace?: Trace;
  home: string;
}

export function TraceHeader({ id, trace, home }: Props): VNode {
  const info = trace?.info;
  const neighbours = useVisit(id, info);
  const step = (to: "previous" | "next"): void => {
    const other = neighbours[to];
    if (other) navigate(traceAddress(other), { replace: true });
  };
  useKeys({ Escape: () => navigate(home), "[": () => step("previous"), "]": () => step("next") });
  return (
    <header class="page-head">
      <div class="title-line wraps">
        <button type="button" class="quiet" title="Back (Esc)" onClick={() => navigate(home)}>
          <Icon name="left" />
        </button>
        <h1 class="clip">
          {info
            ? (linkedText(info.experiment, "name", info.tags["mlflow.traceName"]) ?? id)
            : "Trace"}
        </h1>
        {info && <LinkedState info={info} />}
        {info?.isArchived && (
          <span class="chip" title="Its spans were read from the archive">
            Archived
          </span>
        )}
        {info?.isIncomplete && (
          <span class="chip warn" title="Some of its spans have not arrived">
            Incomplete
          </span>
        )}
        <code class="faint push clip">{id}</code>
        <CopyButton label="Copy trace ID" text={() => id} />
        {info && <AddToDataset traces={[info]} />}
        {(["previous", "next"] as const).map((to) => (
          <button
            key={to}
            type="button"
            title={`The ${to} trace`}
            disabled={!neighbours[to]}
            onClick={() => step(to)}
          >
            <Icon name={to} />
          </button>
        ))}
      </div>
      {trace && <TraceFacts trace={trace} />}
    </header>
  );
}

function TraceFacts({ trace: { info, links } }: { trace: Trace }): VNode {
  const { experiment, session, user, runId } = info;
  const runs = [...new Set([runId ?? [], links.runs].flat())];
  const link = (text: string | undefined, to: (text: string) => string): VNode | undefined =>
    text === undefined ? undefined : (
      <a key={text} href={to(text)}>
        {text}
      </a>
    );
  return (
    <Facts
      layout="line"
      facts={[
        ["Started", formatTime(info.startMs)],
        ["Duration", formatDuration(info.durationMs)],
        ["Tokens", formatCount(info.tokens)],
        [
          "Cost",
          <Cost
            key="cost"
            usd={info.cost}
            unpricedCalls={info.unpricedCalls}
            callsWithoutUsage={info.callsWithoutUsage}
          />,
        ],
        ["Counted in", link(info.duplicateOf, traceAddress)],
        ["Session", link(session, (id) => sessionAddress(experiment, id))],
        ["User", linkedText(experiment, "user", user)],
        [
          "Run",
          runs.length > 0 ? (
            <span class="buttons">{runs.map((id) => link(id, runAddress))}</span>
          ) : undefined,
        ],
        ["Prompts", promptLinks(info, links.prompts)],
        ["App version", link(info.metadata["mlflow.modelId"], appVersionAddress)],
      ]}
    />
  );
}

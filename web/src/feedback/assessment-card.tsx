import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Assessment, judgedValue } from "../api/assessments.ts";
import { LongText } from "../content/long-text.tsx";
import { formatTime } from "../lib/format.ts";
import { asText } from "../lib/json.ts";
import type { Chain } from "./chains.ts";
import { type Draft, type Judgement, JudgementForm } from "./judgement-form.tsx";
import { shortValueOf, Verdict } from "./verdict.tsx";

const SOURCES: Record<string, string> = { HUMAN: "person", LLM_JUDGE: "LLM judge", CODE: "code" };

interface Props {
  chain: Chain;
  /** A link to the span that was judged, if it was not the whole trace. */
  spanLink?: VNode;
  canEdit: boolean;
  /** Resolves to whether the judgement was stored. */
  onSave(judgement: Judgement): Promise<boolean>;
  onDelete(): void;
}

export function AssessmentCard({ chain: { current, earlier }, ...props }: Props): VNode {
  const [mode, setMode] = useState<"override" | "delete">();
  const override = async (judgement: Judgement): Promise<void> => {
    const { assessment_id: overrides, span_id } = current;
    if (await props.onSave({ ...judgement, overrides, span_id })) setMode(undefined);
  };
  const action = (label: string, onClick: () => void): VNode => (
    <button type="button" class="link" onClick={onClick}>
      {label}
    </button>
  );
  return (
    <article class="card assessment">
      <Entry assessment={current} />
      {props.spanLink && <p class="clip muted">On {props.spanLink}</p>}
      {earlier.length > 0 && (
        <details>
          <summary>Overrides {earlier.length} earlier</summary>
          {earlier.map((each) => (
            <Entry key={each.assessment_id} assessment={each} />
          ))}
        </details>
      )}
      {mode === "override" && (
        <JudgementForm
          draft={draftOf(current)}
          isOverride
          onSave={override}
          onCancel={() => setMode(undefined)}
        />
      )}
      {mode === "delete" && (
        <div class="buttons">
          {action("Delete for good", props.onDelete)}
          {action("Keep", () => setMode(undefined))}
        </div>
      )}
      {props.canEdit && mode === undefined && (
        <div class="buttons">
          {!current.issue && action("Override", () => setMode("override"))}
          {action("Delete", () => setMode("delete"))}
        </div>
      )}
    </article>
  );
}

function Entry({ assessment }: { assessment: Assessment }): VNode {
  const { source, rationale, feedback, create_time } = assessment;
  const long = shortValueOf(assessment) === undefined && asText(judgedValue(assessment), 2);
  const who = [source.source_id, SOURCES[source.source_type]].filter(Boolean).join(", ");
  return (
    <div class="entry">
      <Verdict assessment={assessment} />
      {[long, feedback?.error?.error_message, rationale].map(
        (text, at) =>
          text && (
            <p key={at} class={text === long ? "plain" : "plain muted"}>
              <LongText text={text} chars={400} />
            </p>
          ),
      )}
      <p class="faint">
        {who} · {formatTime(Date.parse(create_time))}
      </p>
    </div>
  );
}

function draftOf(assessment: Assessment): Draft {
  const value = judgedValue(assessment);
  return {
    input: typeof value === "boolean" ? "verdict" : typeof value === "number" ? "score" : "text",
    kind: assessment.expectation ? "expectation" : "feedback",
    name: assessment.assessment_name,
    value: asText(value ?? "", 2),
  };
}

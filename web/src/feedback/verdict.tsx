import type { VNode } from "preact";
import { type Assessment, judgedValue } from "../api/assessments.ts";
import { formatNumber } from "../lib/format.ts";
import { asText } from "../lib/json.ts";
import { Icon } from "../ui/icon.tsx";

const SHORT_CHARS = 16;

/** An assessment's value as a few characters, or undefined if it does not fit in them. */
export function shortValueOf(assessment: Assessment): VNode | string | undefined {
  const value = judgedValue(assessment);
  if (assessment.feedback?.error) return "failed";
  if (typeof value === "boolean") return <Icon name={value ? "up" : "down"} />;
  const text = typeof value === "number" ? formatNumber(value) : asText(value);
  return text.length <= SHORT_CHARS ? text : undefined;
}

export function Verdict({ assessment }: { assessment: Assessment }): VNode {
  const text = asText(judgedValue(assessment));
  const tone = /^(?:true|yes)$/i.test(text) ? "good" : /^(?:false|no)$/i.test(text) ? "bad" : "";
  return (
    <span
      class={`chip ${assessment.feedback?.error ? "warn" : assessment.feedback ? tone : ""}`}
      title={`${assessment.assessment_name}: ${text.slice(0, 300)}`}
    >
      <span class="clip">{assessment.assessment_name}</span> <b>{shortValueOf(assessment)}</b>
    </span>
  );
}

export function Verdicts({ assessments }: { assessments: Assessment[] }): VNode {
  const standing = assessments.filter(({ valid }) => valid);
  return (
    <span class="verdicts">
      {standing.slice(0, 3).map((each) => (
        <Verdict key={each.assessment_id} assessment={each} />
      ))}
      {standing.length > 3 && <span class="muted">+{standing.length - 3}</span>}
    </span>
  );
}

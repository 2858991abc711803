import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { NewAssessment } from "../api/assessments.ts";
import { unwrapJson } from "../lib/json.ts";

export type Judgement = Omit<NewAssessment, "source">;

export interface Draft {
  input: "verdict" | "score" | "text";
  kind: "feedback" | "expectation";
  name: string;
  value?: string;
}

interface Props {
  draft: Draft;
  /** An override keeps the name of what it overrides. */
  isOverride?: boolean;
  onSave(judgement: Judgement): void;
  onCancel(): void;
}

export function JudgementForm({ draft, isOverride, onSave, onCancel }: Props): VNode {
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>("[name=value]")?.focus(), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    const text = String(fields.get("value"));
    // An expected list or object goes as the text that was typed, which keeps its numbers exact.
    const isStructured = draft.kind === "expectation" && unwrapJson(text) !== text;
    const value = { verdict: text === "true", score: Number(text), text }[draft.input];
    onSave({
      assessment_name: String(fields.get("name") ?? draft.name).trim(),
      [draft.kind]: isStructured
        ? { serialized_value: { serialization_format: "JSON_FORMAT", value: text } }
        : { value },
      rationale: String(fields.get("rationale")).trim() || undefined,
    });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) form.current?.requestSubmit();
  };
  const field = { name: "value", "aria-label": "Value", required: true };
  return (
    <form ref={form} class="judgement-form" onSubmit={submit} onKeyDown={onKeyDown}>
      {!isOverride && <input name="name" aria-label="Name" defaultValue={draft.name} required />}
      {draft.input === "text" && <textarea {...field} rows={4} defaultValue={draft.value} />}
      {draft.input === "score" && (
        <input
          {...field}
          type="number"
          step="any"
          placeholder="A number"
          defaultValue={draft.value}
        />
      )}
      {draft.input === "verdict" && (
        <select {...field}>
          <option value={String(draft.value !== "true")}>
            {draft.value === "true" ? "No" : "Yes"}
          </option>
          <option value={draft.value}>{draft.value === "true" ? "Yes" : "No"}</option>
        </select>
      )}
      <input name="rationale" aria-label="Reason" placeholder="Reason (optional)" />
      <div class="buttons">
        <button type="submit" class="primary">
          Save
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </form>
  );
}

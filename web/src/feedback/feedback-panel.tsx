import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { addAssessment, deleteAssessment } from "../api/assessments.ts";
import type { Span } from "../api/spans.ts";
import type { TraceInfo } from "../api/traces.ts";
import { useKeys } from "../hooks/use-keys.ts";
import { useStored } from "../hooks/use-stored.ts";
import { traceAddress } from "../lib/addresses.ts";
import { useAccount } from "../shell/account.ts";
import { Icon } from "../ui/icon.tsx";
import { AssessmentCard } from "./assessment-card.tsx";
import { chainsOf } from "./chains.ts";
import { type Draft, type Judgement, JudgementForm } from "./judgement-form.tsx";

const THUMBS = "helpful";
const DRAFTS: [label: string, Draft][] = [
  ["Score", { input: "score", kind: "feedback", name: "score" }],
  ["Comment", { input: "text", kind: "feedback", name: "comment" }],
  // MLflow's scorers look for this name.
  ["Expected", { input: "text", kind: "expectation", name: "expected_response" }],
];

interface Props {
  info: TraceInfo;
  /** The span that is selected in the tree. */
  span?: Span;
  spans: Span[];
  onChange(): Promise<void>;
}

export function FeedbackPanel({ info, span, spans, onChange }: Props): VNode {
  const { canJudge } = useAccount();
  const [author = "", setAuthor] = useStored("author");
  const [isOnSpan, setIsOnSpan] = useState(false);
  const [draft, setDraft] = useState<Draft>();
  const { write, problem } = useWrites(onChange);

  const source = { source_type: "HUMAN", source_id: author.trim() || "viewer" };
  const span_id = isOnSpan ? span?.id : undefined;
  const save = (judgement: Judgement): Promise<boolean> =>
    write(() => addAssessment(info.id, { span_id, ...judgement, source }));

  // A person has one thumb on each trace or span, so a new thumb overrides their earlier one.
  const ownThumb = info.assessments.find(
    (each) =>
      each.valid &&
      each.assessment_name === THUMBS &&
      each.span_id === span_id &&
      each.source.source_id === source.source_id,
  );
  const thumb = (value: boolean): unknown =>
    ownThumb?.feedback?.value !== value &&
    save({ assessment_name: THUMBS, feedback: { value }, overrides: ownThumb?.assessment_id });
  useKeys(canJudge ? { "+": () => thumb(true), "-": () => thumb(false) } : {});

  const linkTo = (id: string): VNode => (
    <a href={traceAddress(info.id, id)}>{spans.find((each) => each.id === id)?.name ?? id}</a>
  );
  return (
    <section class="feedback" aria-label="Feedback">
      <header class="section-head">
        <h3>Feedback</h3>
        {canJudge && span && (
          <select
            aria-label="Feedback on"
            onChange={(event) => setIsOnSpan(event.currentTarget.value === "span")}
          >
            <option value="trace">On the trace</option>
            <option value="span">On the selected span</option>
          </select>
        )}
      </header>
      {canJudge ? (
        <div class="buttons">
          {(["up", "down"] as const).map((way) => (
            <button
              key={way}
              type="button"
              title={`Thumbs ${way}`}
              aria-pressed={ownThumb?.feedback?.value === (way === "up")}
              onClick={() => thumb(way === "up")}
            >
              <Icon name={way} />
            </button>
          ))}
          {DRAFTS.map(([label, each]) => (
            <button
              key={label}
              type="button"
              aria-pressed={each === draft}
              onClick={() => setDraft(each)}
            >
              {label}
            </button>
          ))}
        </div>
      ) : (
        <p class="muted">This key can read feedback, but not add it.</p>
      )}
      {draft && (
        <JudgementForm
          key={draft.name}
          draft={draft}
          onSave={async (judgement) => (await save(judgement)) && setDraft(undefined)}
          onCancel={() => setDraft(undefined)}
        />
      )}
      {problem && (
        <p class="error-text" role="alert">
          {problem}
        </p>
      )}
      {chainsOf(info.assessments).map((chain) => (
        <AssessmentCard
          key={chain.current.assessment_id}
          chain={chain}
          spanLink={chain.current.span_id ? linkTo(chain.current.span_id) : undefined}
          canEdit={canJudge}
          onSave={save}
          onDelete={() => write(() => deleteAssessment(info.id, chain.current.assessment_id))}
        />
      ))}
      {canJudge && (
        <label class="author muted">
          Signed as
          <input
            placeholder="viewer"
            value={author}
            onInput={(event) => setAuthor(event.currentTarget.value)}
          />
        </label>
      )}
    </section>
  );
}

interface Writes {
  /** Resolves to whether the change was made. */
  write(change: () => Promise<unknown>): Promise<boolean>;
  problem?: string;
}

/**
 * Runs one write at a time and ignores others meanwhile, so a double click stores nothing twice.
 */
function useWrites(afterEach: () => Promise<void>): Writes {
  const [problem, setProblem] = useState<string>();
  const isBusy = useRef(false);
  const write: Writes["write"] = async (change) => {
    if (isBusy.current) return false;
    isBusy.current = true;
    let isMade = false;
    try {
      await change();
      isMade = true;
      setProblem(undefined);
      await afterEach();
    } catch (error) {
      setProblem((error as Error).message);
    }
    isBusy.current = false;
    return isMade;
  };
  return { write, problem };
}

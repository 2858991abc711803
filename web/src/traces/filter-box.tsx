import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useKeys } from "../hooks/use-keys.ts";
import { traceAddress } from "../lib/addresses.ts";
import { traceIdIn } from "../lib/filter.ts";
import { navigate, setParams } from "../shell/navigation.ts";
import { Icon } from "../ui/icon.tsx";

const EXAMPLES = [
  ["span.status = 'ERROR'", "Any span failed"],
  ["execution_time > 5000", "Slower than five seconds"],
  ["cost > 0.01 OR tokens > 10000", "Expensive"],
  ["feedback.helpful = false", "Thumbs down"],
  ["model LIKE 'gpt-4o%'", "By model"],
  ["span.type = 'TOOL' AND text ILIKE '%refund%'", "Words in a tool's span"],
  ["tag.environment = 'production'", "By tag"],
] as const;

export function FilterBox({ filter, problem }: { filter: string; problem?: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState(filter);
  useLayoutEffect(() => setDraft(filter), [filter]);
  useKeys({ "/": () => input.current?.select() });
  useLayoutEffect(() => {
    const character = Number(/at character (\d+)/.exec(problem ?? "")?.[1]);
    if (character) input.current?.setSelectionRange(character - 1, character - 1);
  }, [problem]);

  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const id = traceIdIn(draft);
    if (id === undefined) setParams({ filter: draft.trim() });
    else navigate(traceAddress(id));
  };
  return (
    <form class="filter-box" onSubmit={submit}>
      <Icon name="search" />
      <input
        ref={input}
        aria-label="Filter"
        aria-invalid={problem !== undefined}
        placeholder="Words, a trace ID, or a filter such as status = 'ERROR'"
        spellcheck={false}
        autocomplete="off"
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
      />
      <button type="button" class="quiet" popovertarget="examples">
        Examples
      </button>
      <div id="examples" popover="auto">
        {EXAMPLES.map(([example, meaning]) => (
          <button
            key={example}
            type="button"
            class="quiet"
            popovertarget="examples"
            onClick={() => setParams({ filter: example })}
          >
            <code>{example}</code> {meaning}
          </button>
        ))}
      </div>
      {problem && (
        <p class="error-text" role="alert">
          {problem}
        </p>
      )}
    </form>
  );
}

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { asText, unwrapJson } from "../lib/json.ts";
import { toConversation } from "../messages/conversation.ts";
import type { Side } from "../messages/model.ts";
import { CopyButton } from "../ui/copy-button.tsx";
import { Branch, JsonTree } from "./json-tree.tsx";
import { LongText } from "./long-text.tsx";
import { Markdown } from "./markdown.tsx";
import { mediaSourceOf } from "./media-source.ts";
import { Messages } from "./messages.tsx";

interface Props {
  title: string;
  value: unknown;
  /** Left out where the value cannot be a conversation, as with a tool's. */
  side?: Side;
}

/** A span's input or output, in the most readable form that fits it. */
export function Payload({ title, value, side }: Props): VNode {
  const [isRaw, setIsRaw] = useState(false);
  return (
    <section class="payload" aria-label={title}>
      <header class="section-head">
        <h3>{title}</h3>
        <button type="button" class="quiet" aria-pressed={isRaw} onClick={() => setIsRaw(!isRaw)}>
          Raw
        </button>
        <CopyButton label={`Copy ${title.toLowerCase()}`} text={() => asText(value, 2)} />
      </header>
      {isRaw ? (
        <pre>
          <LongText text={asText(value, 2)} chars={50_000} />
        </pre>
      ) : (
        <Readable value={value} side={side} />
      )}
    </section>
  );
}

/** Text as Markdown, and anything else as a tree. */
export function Value({ value }: { value: unknown }): VNode {
  const data = useMemo(() => unwrapJson(value), [value]);
  const isProse = typeof data === "string" && !mediaSourceOf(data);
  return isProse ? <Markdown text={data} /> : <JsonTree value={data} />;
}

function Readable({ value, side }: Omit<Props, "title">): VNode {
  const conversation = useMemo(() => side && toConversation(value, side), [value, side]);
  if (!conversation)
    return (
      <div class="card">
        <Value value={value} />
      </div>
    );
  return (
    <>
      <Messages messages={conversation.messages} />
      {Object.keys(conversation.rest).length > 0 && (
        <div class="json">
          <Branch name="Other fields" value={conversation.rest} openLevels={0} />
        </div>
      )}
    </>
  );
}

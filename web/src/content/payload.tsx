import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Side } from "../../../src/messages/model.ts";
import { asText, unwrapJson } from "../lib/json.ts";
import { CopyButton } from "../ui/copy-button.tsx";
import { Clamp } from "./clamp.tsx";
import { toConversation } from "./conversation.ts";
import { Branch, JsonTree } from "./json-tree.tsx";
import { LongText } from "./long-text.tsx";
import { Markdown } from "./markdown.tsx";
import { mediaSourceOf } from "./media-source.ts";
import { Messages } from "./messages.tsx";

interface Props {
  /** `user` for a span's input, and `assistant` for its output. */
  side: Side;
  value: unknown;
  /** Set this to show the value as data even if it looks like a conversation. */
  isData?: boolean;
}

/** A span's input or output, in the most readable form that fits it. */
export function Payload({ side, value, isData }: Props): VNode {
  const title = side === "user" ? "Input" : "Output";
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
        <Readable value={value} side={side} isData={isData} />
      )}
    </section>
  );
}

/** Shows text as Markdown, and anything else as a tree. */
export function Value({ value }: { value: unknown }): VNode {
  const data = useMemo(() => unwrapJson(value), [value]);
  const isProse = typeof data === "string" && !mediaSourceOf(data);
  return isProse ? <Markdown text={data} /> : <JsonTree value={data} />;
}

function Readable({ side, value, isData }: Props): VNode {
  const conversation = useMemo(() => !isData && toConversation(value, side), [value, side, isData]);
  const isBrief = side === "user";
  if (!conversation) {
    const content = <Value value={value} />;
    return <div class="card">{isBrief ? <Clamp>{content}</Clamp> : content}</div>;
  }
  return (
    <>
      <Messages messages={conversation.messages} isBrief={isBrief} />
      {Object.keys(conversation.rest).length > 0 && (
        <div class="json">
          <Branch name="Other fields" value={conversation.rest} openLevels={0} />
        </div>
      )}
    </>
  );
}

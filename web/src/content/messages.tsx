import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message, Part } from "../../../src/messages/model.ts";
import { toParts } from "../../../src/messages/parts.ts";
import { plural } from "../lib/format.ts";
import { Clamp } from "./clamp.tsx";
import { JsonTree } from "./json-tree.tsx";
import { Markdown } from "./markdown.tsx";
import { Media } from "./media.tsx";

/** Only the latest messages show at first, because an agent repeats its history in each call. */
const LATEST_MESSAGES = 6;

export function Messages({ messages, isBrief }: { messages: Message[]; isBrief: boolean }): VNode {
  const [showsAll, setShowsAll] = useState(messages.length <= LATEST_MESSAGES + 2);
  const shown = showsAll ? messages : messages.slice(-LATEST_MESSAGES);
  return (
    <div class="messages">
      {!showsAll && (
        <button type="button" onClick={() => setShowsAll(true)}>
          Show {plural(messages.length - shown.length, "earlier message")}
        </button>
      )}
      {shown.map(({ role, parts }, at) => (
        <Bubble key={shown.length - at} speaker={role}>
          {isBrief ? <Clamp>{parts.map(drawPart)}</Clamp> : parts.map(drawPart)}
        </Bubble>
      ))}
    </div>
  );
}

export function Bubble(props: { speaker: string; children: ComponentChildren }): VNode {
  return (
    <article class="message" data-role={props.speaker}>
      <header>{props.speaker}</header>
      <div class="message-body parts">{props.children}</div>
    </article>
  );
}

function drawPart(part: Part): VNode {
  switch (part.kind) {
    case "text":
      return <Markdown text={part.text} />;
    case "reasoning":
      return (
        <details class="reasoning">
          <summary>Reasoning</summary>
          <Markdown text={part.text || "Not recorded."} />
        </details>
      );
    case "media":
      return <Media uri={part.uri} />;
    case "data":
      return <JsonTree value={part.value} />;
    default:
      return (
        <div class="tool" data-failed={part.failed}>
          <header>
            <span class="muted">
              {part.kind === "call" ? "Call" : part.failed ? "Error" : "Result"}
            </span>
            <b>{part.name}</b>
            <span class="faint">{part.id}</span>
          </header>
          {part.value !== undefined && <ToolValue value={part.value} />}
        </div>
      );
  }
}

/** A tool may answer with parts of its own, such as a screenshot. */
function ToolValue({ value }: { value: unknown }): VNode {
  const isTyped = Array.isArray(value) && value.length > 0 && value.every((each) => each?.type);
  const parts = isTyped ? toParts(value) : [];
  const isParts = isTyped && parts.every(({ kind }) => kind === "text" || kind === "media");
  return isParts ? <div>{parts.map(drawPart)}</div> : <JsonTree value={value} />;
}

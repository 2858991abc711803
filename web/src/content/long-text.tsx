import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../lib/format.ts";

export function LongText({ text, chars = 5000 }: { text: string; chars?: number }): VNode {
  const [isWhole, setIsWhole] = useState(false);
  if (isWhole || text.length <= chars) return <>{text}</>;
  return (
    <>
      {text.slice(0, chars)}…{" "}
      <button type="button" class="link" onClick={() => setIsWhole(true)}>
        Show all {formatCount(text.length)} characters
      </button>
    </>
  );
}

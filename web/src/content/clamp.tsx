import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { useSize } from "../hooks/use-size.ts";

const CLAMPED_PX = 200;
/** Content is clamped only if that hides this much, since the button takes room too. */
const WORTH_HIDING_PX = 140;

/** Shows only the start of something tall, so that a long prompt leaves its answer in view. */
export function Clamp({ children }: { children: ComponentChildren }): VNode {
  const content = useRef<HTMLDivElement>(null);
  const [isOpen, setIsOpen] = useState(false);
  const isTall = useSize(content).height > CLAMPED_PX + WORTH_HIDING_PX;
  const isClamped = isTall && !isOpen;
  // Unfolding something inside also opens the clamp, which might otherwise hide what was unfolded.
  const openOnUnfold = ({ target }: MouseEvent): void => {
    if ((target as Element).closest("summary, button")) setIsOpen(true);
  };
  return (
    <div>
      <div
        class={isClamped ? "clamped" : undefined}
        style={{ maxHeight: isClamped ? `${CLAMPED_PX}px` : undefined }}
        onClickCapture={openOnUnfold}
      >
        <div ref={content} class="parts">
          {children}
        </div>
      </div>
      {isTall && (
        <button type="button" class="link" onClick={() => setIsOpen(!isOpen)}>
          {isOpen ? "Show less" : "Show more"}
        </button>
      )}
    </div>
  );
}

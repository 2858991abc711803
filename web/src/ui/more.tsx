import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Pages } from "../hooks/use-pages.ts";
import { Failed, Loading } from "./states.tsx";

/** The end of a list, which loads the next page as it comes near. */
export function More({ pages }: { pages: Pages<{ id: string }> }): VNode {
  const end = useRef<HTMLDivElement>(null);
  const { error, hasMore, isLoading, isStalled } = pages;
  const isReady = hasMore && !isLoading && !isStalled && !error;
  // A new observer is made after each render. It reports at once if the end is in view, so loading
  // goes on when a page was too short to push the end off the screen.
  useEffect(() => {
    if (!isReady || end.current === null) return;
    const observer = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && pages.loadMore(),
      { root: end.current.closest(".scroll"), rootMargin: "600px" },
    );
    observer.observe(end.current);
    return () => observer.disconnect();
  });

  if (error) return <Failed error={error} retry={() => pages.loadMore()} />;
  if (hasMore && isStalled && !isLoading) {
    return (
      <div class="state">
        <p>Nothing more has matched so far, and older traces remain.</p>
        <button type="button" onClick={() => pages.loadMore()}>
          Keep searching
        </button>
      </div>
    );
  }
  return <div ref={end}>{hasMore && <Loading />}</div>;
}

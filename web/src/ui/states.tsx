import type { ComponentChildren, VNode } from "preact";
import type { Loaded } from "../hooks/use-load.ts";

export function Loading(): VNode {
  return (
    <div class="state loading" role="status">
      Loading…
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failed({ error, retry }: { error: Error; retry: () => unknown }): VNode {
  return (
    <div class="state" role="alert">
      <p class="error-text">{error.message}</p>
      <button type="button" onClick={() => retry()}>
        Try again
      </button>
    </div>
  );
}

/** Shown in place of a value that is still loading, or that failed to load. */
export function Pending({ loaded: { error, reload } }: { loaded: Loaded<unknown> }): VNode {
  return error ? <Failed error={error} retry={reload} /> : <Loading />;
}

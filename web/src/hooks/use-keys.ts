import { useLayoutEffect } from "preact/hooks";
import { usePlace } from "../shell/navigation.ts";
import { useLatest } from "./use-latest.ts";

/** Shortcuts by `KeyboardEvent.key`. They rest while someone types, and on a covered page. */
export function useKeys(actions: Record<string, () => unknown>): void {
  const latest = useLatest(usePlace().isCovered ? {} : actions);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const target = event.target as HTMLElement;
      if (event.metaKey || event.ctrlKey || event.altKey || event.defaultPrevented) return;
      if (document.querySelector(":popover-open")) return;
      if (target.matches("input, textarea, select")) {
        if (event.key !== "Escape") return;
        event.preventDefault();
        target.blur();
        return;
      }
      const action = latest.current[event.key];
      if (action === undefined) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

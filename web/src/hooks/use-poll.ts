import { useEffect, useState } from "preact/hooks";
import { usePlace } from "../shell/navigation.ts";
import { useLatest } from "./use-latest.ts";

const POLL_MS = 5000;

/**
 * Runs `poll` every few seconds while the page is visible, and never twice at once. Returns the
 * error of the last run, if it failed.
 */
export function usePoll(isOn: boolean, poll: () => unknown): Error | undefined {
  const latest = useLatest(poll);
  const [error, setError] = useState<Error>();
  const isActive = !usePlace().isCovered && isOn;
  useEffect(() => {
    if (!isActive) return;
    let isBusy = false;
    const timer = setInterval(async () => {
      if (isBusy || document.hidden) return;
      isBusy = true;
      try {
        await latest.current();
        setError(undefined);
      } catch (failure) {
        setError(failure as Error);
      }
      isBusy = false;
    }, POLL_MS);
    return () => clearInterval(timer);
  }, [isActive]);
  return isActive ? error : undefined;
}

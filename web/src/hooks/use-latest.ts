import { useRef } from "preact/hooks";

/** Lets a listener that was added once see the latest render's value. */
export function useLatest<Value>(value: Value): { readonly current: Value } {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

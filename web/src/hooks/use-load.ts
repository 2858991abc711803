import { useLayoutEffect, useState } from "preact/hooks";

export interface Loaded<Value> {
  value?: Value;
  error?: Error;
  /** Loads again, and keeps the value meanwhile. */
  reload(): void;
}

/** Loads a value whenever `key` changes. A value loaded for an earlier key is never returned. */
export function useLoad<Value>(
  key: string,
  load: (signal: AbortSignal) => Promise<Value>,
): Loaded<Value> {
  const [state, setState] = useState<{ key?: string; value?: Value; error?: Error }>({});
  const [attempt, setAttempt] = useState(0);
  useLayoutEffect(() => {
    const request = new AbortController();
    const { signal } = request;
    load(signal).then(
      (value) => signal.aborted || setState({ key, value }),
      (error: Error) =>
        signal.aborted || setState((last) => ({ ...(last.key === key && last), key, error })),
    );
    return () => request.abort();
  }, [key, attempt]);
  return {
    ...(state.key === key && state),
    reload() {
      setState((last) => ({ ...last, error: undefined }));
      setAttempt((last) => last + 1);
    },
  };
}

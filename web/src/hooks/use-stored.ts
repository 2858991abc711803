import { useState } from "preact/hooks";

/** A preference that this browser keeps. */
export function useStored(name: string): [string | undefined, (value: string) => void] {
  const item = `spanloft.${name}`;
  const [value, setValue] = useState(() => localStorage.getItem(item) ?? undefined);
  const store = (next: string): void => {
    localStorage.setItem(item, next);
    setValue(next);
  };
  return [value, store];
}

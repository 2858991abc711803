import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { loadAccount } from "../api/account.ts";
import { KEY_REFUSED } from "../api/http.ts";
import { useLoad } from "../hooks/use-load.ts";
import { useStored } from "../hooks/use-stored.ts";
import { Pending } from "../ui/states.tsx";
import { AccountContext } from "./account.ts";
import { SignIn } from "./sign-in.tsx";
import { Views } from "./views.tsx";

export function App(): VNode {
  const [signIns, setSignIns] = useState(0);
  const [isRefused, setIsRefused] = useState(false);
  const account = useLoad(String(signIns), loadAccount);
  const toggleTheme = useTheme();
  useLayoutEffect(() => {
    const onRefused = (): void => setIsRefused(true);
    addEventListener(KEY_REFUSED, onRefused);
    return () => removeEventListener(KEY_REFUSED, onRefused);
  }, []);

  const cannotRead = account.value?.canRead === false;
  if (isRefused || cannotRead) {
    const onSignedIn = (): void => {
      setIsRefused(false);
      setSignIns(signIns + 1);
    };
    const problem = cannotRead ? "That key cannot read. Use one with the scope read." : undefined;
    return <SignIn problem={problem} onSignedIn={onSignedIn} />;
  }
  if (account.value === undefined) return <Pending loaded={account} />;
  return (
    <AccountContext.Provider value={account.value}>
      <Views toggleTheme={toggleTheme} />
    </AccountContext.Provider>
  );
}

/**
 * Applies the system's theme until the user picks the other. Returns the function that switches.
 */
function useTheme(): () => void {
  const [theme, setTheme] = useStored("theme");
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme ?? "";
  }, [theme]);
  return () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const other = (theme || system) === "dark" ? "light" : "dark";
    setTheme(other === system ? "" : other);
  };
}

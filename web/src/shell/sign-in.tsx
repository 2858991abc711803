import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { loadAccess } from "../api/account.ts";
import { storeKey } from "../api/http.ts";
import { Icon } from "../ui/icon.tsx";

export function SignIn(props: { problem?: string; onSignedIn(): void }): VNode {
  const [problem, setProblem] = useState(props.problem);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);

  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const key = String(form.get("key")).trim();
    try {
      await loadAccess(key);
      storeKey(key, form.has("remember"));
      props.onSignedIn();
    } catch (error) {
      setProblem((error as Error).message);
    }
  };
  return (
    <form class="sign-in" onSubmit={submit}>
      <h1 class="brand">
        <Icon name="logo" /> Spanloft
      </h1>
      <p class="muted">Sign in with the admin key, or with a key that has the scope read.</p>
      <input
        ref={input}
        name="key"
        type="password"
        autocomplete="current-password"
        aria-label="Key"
        placeholder="Key"
        required
      />
      <label>
        <input name="remember" type="checkbox" /> Remember on this device
      </label>
      {problem && (
        <p class="error-text" role="alert">
          {problem}
        </p>
      )}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}

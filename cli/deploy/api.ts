import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EnvHttpProxyAgent, fetch } from "undici";
import { ACCOUNT_FILE, type Wrangler } from "./wrangler.ts";

const TIMEOUT_MS = 30_000;

/** Reads a path of Cloudflare's API below `/accounts/<id>/`, and returns the answer's `result`. */
type ReadApi = <T>(path: string) => Promise<T>;

/**
 * Gives direct access to Cloudflare's API, for settings that no wrangler command shows. It uses the
 * same credentials, account, address and proxy as wrangler. Call it only after a wrangler command
 * has reached Cloudflare, because that is when wrangler chooses the account.
 */
export async function apiOf(wrangler: Wrangler): Promise<ReadApi> {
  const { env } = process;
  const { token, key, email } = await wrangler.credentials();
  const headers = token
    ? { authorization: `Bearer ${token}` }
    : { "x-auth-key": key as string, "x-auth-email": email as string };
  const { account } = JSON.parse(readFileSync(join(wrangler.folder, ACCOUNT_FILE), "utf8"));
  const host = env.CLOUDFLARE_COMPLIANCE_REGION === "fedramp_high" ? "api.fed" : "api";
  const base =
    env.CLOUDFLARE_API_BASE_URL ??
    env.CF_API_BASE_URL ??
    `https://${host}.cloudflare.com/client/v4`;
  const dispatcher = new EnvHttpProxyAgent();

  return async (path) => {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const url = `${base}/accounts/${account.id}/${path}`;
    const response = await fetch(url, { headers, dispatcher, signal });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${text.slice(0, 300)}`);
    // The API gives null for what is unset, which wrangler's configuration does not allow.
    return JSON.parse(text, (_key, value) => value ?? undefined).result;
  };
}

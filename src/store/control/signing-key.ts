import { sql } from "drizzle-orm";
import { type Control, cachedPerDatabase } from "../sql/database.ts";

const HMAC = { name: "HMAC", hash: "SHA-256" };

const cached = cachedPerDatabase((): { key?: CryptoKey } => ({}));

/**
 * The key with which this deployment signs upload URLs. The first request that needs it makes it. It
 * is never archived, since a restored server can simply make another.
 */
export async function loadSigningKey(control: Control): Promise<CryptoKey> {
  const kept = cached(control);
  kept.key ??= await crypto.subtle.importKey("raw", await loadSecret(control), HMAC, false, [
    "sign",
    "verify",
  ]);
  return kept.key;
}

/** If several isolates offer a secret at once, they all read back the one that was stored first. */
async function loadSecret(control: Control): Promise<Buffer> {
  const offered = Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString("hex");
  const { stored } = await control.transact("signingKey.load", {
    offer: sql`INSERT OR IGNORE INTO server_state VALUES ('signing key', ${offered})`,
    stored: sql<{ value: string }>`SELECT value FROM server_state WHERE key = 'signing key'`,
  });
  return Buffer.from(stored[0]?.value as string, "hex");
}

import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { Fault } from "../model/fault.ts";
import { adminKeyOf } from "../model/settings.ts";
import { findKey } from "../store/control/keys/keys.ts";
import type { Storage } from "../store/storage.ts";
import { Access, ADMIN } from "./access.ts";
import type { AppContext } from "./context.ts";

const LOOPBACK_HOST = /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i;
const KEY_FORM = /^slk_[0-9a-f]{64}$/;

export function newKey(): string {
  return `slk_${randomBytes(32).toString("hex")}`;
}

/** A key is 256 random bits, so a fast hash without salt is as good as any. */
export function hashOf(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}

/** Throws unless the request may go on. With no admin key, only a local server lets any in. */
export async function authenticate(c: AppContext, { control }: Storage): Promise<Access> {
  const adminKey = adminKeyOf(c.env);
  const presented = presentedKey(c.req.header("authorization"))?.trim();
  const isScoped = presented !== undefined && KEY_FORM.test(presented);
  if (adminKey === undefined) {
    checkIsLocal(c, isScoped);
    if (!isScoped) return ADMIN;
  } else if (presented === undefined) {
    throw new Fault(
      "unauthenticated",
      "A key is needed: send it as 'Authorization: Bearer <key>' or as the Basic password.",
    );
  } else if (timingSafeEqual(hashOf(presented), hashOf(adminKey))) {
    // Digests have one length, so the comparison gives away neither the key nor its size.
    return ADMIN;
  }
  const key = isScoped ? await findKey(control, hashOf(presented).toString("hex")) : undefined;
  if (key === undefined) throw new Fault("unauthenticated", "The key is not valid.");
  return new Access(key.scopes, key.experimentId ?? undefined, key.id);
}

/** Pages hold no data and need no key, but a server without an admin key guards them too. */
export function checkServesPages(c: AppContext): void {
  if (adminKeyOf(c.env) === undefined) checkIsLocal(c, false);
}

/** The admin key has no limit, so that nothing can lock its holder out. */
export async function checkRate({ env }: AppContext, { keyId, isPublic }: Access): Promise<void> {
  const limiter = isPublic ? env.PUBLIC_RATE_LIMITER : env.RATE_LIMITER;
  if (keyId === undefined || limiter === undefined || (await limiter.limit({ key: keyId })).success)
    return;
  throw new Fault("tooFast", "This key has made too many requests. Try again in a few seconds.");
}

function presentedKey(authorization = ""): string | undefined {
  const [, scheme, credentials] = /^(bearer|basic) +(.+)$/i.exec(authorization) ?? [];
  if (credentials === undefined || scheme?.toLowerCase() === "bearer") return credentials;
  return /^[^:]*:(.*)$/s.exec(Buffer.from(credentials, "base64").toString())?.[1];
}

function checkIsLocal(c: AppContext, hasKey: boolean): void {
  if (c.env.SPANLOFT_ON_LOOPBACK !== true) {
    throw new Fault("unauthenticated", "This server is closed until SPANLOFT_ADMIN_KEY is set.");
  }
  // Any web page can make a browser call loopback, directly or by rebinding its own name to it.
  const host = c.req.header("host") ?? new URL(c.req.url).host;
  const origin = c.req.header("origin");
  if (LOOPBACK_HOST.test(host) && (hasKey || origin === undefined || origin === `http://${host}`))
    return;
  throw new Fault(
    "forbidden",
    "Without SPANLOFT_ADMIN_KEY, this server answers only to a loopback Host and its own Origin.",
  );
}

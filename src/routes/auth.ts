import { createHash, timingSafeEqual } from "node:crypto";
import { Fault } from "../fault.ts";
import { adminKeyOf } from "../settings.ts";
import type { AppContext } from "./context.ts";

const LOOPBACK_HOST = /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i;

/** Throws unless the request may go on. With no admin key, only a local server lets any in. */
export function authenticate(c: AppContext): void {
  const adminKey = adminKeyOf(c.env);
  if (adminKey !== undefined) checkKey(c.req.header("authorization"), adminKey);
  else if (c.env.SPANLOFT_ON_LOOPBACK === true) checkIsLocal(c);
  else {
    throw new Fault("unauthenticated", "This server is closed until SPANLOFT_ADMIN_KEY is set.");
  }
}

function checkKey(authorization: string | undefined, adminKey: string): void {
  const presented = presentedKey(authorization);
  if (presented === undefined) {
    throw new Fault(
      "unauthenticated",
      "A key is needed: send it as 'Authorization: Bearer <key>' or as the Basic password.",
    );
  }
  // Digests have one length, so the comparison gives away neither the key nor its size.
  if (!timingSafeEqual(digest(presented), digest(adminKey))) {
    throw new Fault("unauthenticated", "The key is not valid.");
  }
}

function presentedKey(authorization = ""): string | undefined {
  const [, scheme, credentials] = /^(bearer|basic) +(.+)$/i.exec(authorization) ?? [];
  if (credentials === undefined || scheme?.toLowerCase() === "bearer") return credentials;
  return /^[^:]*:(.*)$/s.exec(Buffer.from(credentials, "base64").toString())?.[1];
}

function digest(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}

/** Any web page can make a browser call loopback, directly or by rebinding its own name to it. */
function checkIsLocal(c: AppContext): void {
  const host = c.req.header("host") ?? new URL(c.req.url).host;
  const origin = c.req.header("origin");
  if (LOOPBACK_HOST.test(host) && (origin === undefined || origin === `http://${host}`)) return;
  throw new Fault(
    "forbidden",
    "Without SPANLOFT_ADMIN_KEY, this server answers only to a loopback Host and its own Origin.",
  );
}

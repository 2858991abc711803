import { credentialsOf } from "../auth.ts";
import type { Call } from "../endpoint.ts";

/**
 * The SDKs send their public key as the Basic user name. A number there names an experiment.
 * Anything else is ignored, so that an app can keep the public key that it had.
 */
export function experimentInPublicKey({ c }: Call): string | undefined {
  return credentialsOf(c).user?.match(/^\d+$/)?.[0];
}

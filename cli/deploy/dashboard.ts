import { workerConfig } from "../project.ts";
import { apiOf } from "./api.ts";
import type { Wrangler } from "./wrangler.ts";

// Reads the settings that the user may have changed in Cloudflare's dashboard, so that an upgrade
// can keep them. wrangler resets each of them unless its configuration repeats it. Routes, custom
// domains, Logpush and Tail Workers need no such care: wrangler leaves them alone if it is not
// given any.

/** What the user has chosen for a deployed Worker in Cloudflare's dashboard. */
export interface Choices {
  /** The settings, in the form that wrangler's configuration file takes. */
  config: { workers_dev: boolean; observability?: object; placement?: object; limits: object };
  /** The Worker's custom domain. It is looked up only if the `workers.dev` address is off. */
  customDomain?: string;
  /**
   * Whether the Worker has a cron trigger. wrangler sets that after the address, so a Worker
   * without one may be left from a deployment that failed halfway.
   */
  hasCron: boolean;
}

interface Placement {
  mode?: string;
  region?: string;
  host?: string;
  hostname?: string;
}

interface ScriptSettings {
  observability?: object;
  placement?: Placement & { target?: Placement[] };
  limits?: object;
}

export async function readChoices(wrangler: Wrangler, name: string): Promise<Choices> {
  try {
    const read = await apiOf(wrangler);
    const [{ enabled }, { observability, placement, limits }, { schedules }] = await Promise.all([
      read<{ enabled: boolean }>(`workers/scripts/${name}/subdomain`),
      read<ScriptSettings>(`workers/scripts/${name}/settings`),
      read<{ schedules: object[] }>(`workers/scripts/${name}/schedules`),
    ]);
    const domains = enabled
      ? []
      : await read<{ hostname: string }[]>(`workers/domains?service=${name}`);
    const config = {
      workers_dev: enabled,
      observability,
      placement: placementOf(placement),
      limits: { ...workerConfig.limits, ...limits },
    };
    return { config, customDomain: domains[0]?.hostname, hasCron: schedules.length > 0 };
  } catch (error) {
    throw new Error(
      "Nothing was changed, because the Worker's settings could not be read, and an upgrade " +
        `must keep them.\n${(error as Error).message}`,
    );
  }
}

/**
 * Reduces the API's placement to what the user chose. The API adds fields of its own, and returns
 * an empty object when no placement is set.
 */
function placementOf(placement: ScriptSettings["placement"]): Placement | undefined {
  const { mode, region, host, hostname } = { ...placement, ...placement?.target?.[0] };
  return mode || region || host || hostname ? { mode, region, host, hostname } : undefined;
}

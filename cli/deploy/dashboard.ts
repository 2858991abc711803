import { workerConfig } from "../project.ts";
import { apiOf } from "./api.ts";
import type { Wrangler } from "./wrangler.ts";

// wrangler resets these settings unless its configuration repeats them. It leaves routes, custom
// domains, Logpush and Tail Workers alone as long as the configuration does not name them.

/** What the user has chosen for a deployed Worker in Cloudflare's dashboard. */
export interface Choices {
  /** As wrangler's configuration spells them. */
  config: { workers_dev: boolean; observability?: object; placement?: object; limits: object };
  /** Looked up only if the `workers.dev` address is off. */
  customDomain?: string;
  /** wrangler sets the cron last, after the address. */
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

/** The API adds its own findings to a placement, and gives an empty one for none. */
function placementOf(placement: ScriptSettings["placement"]): Placement | undefined {
  const { mode, region, host, hostname } = { ...placement, ...placement?.target?.[0] };
  return mode || region || host || hostname ? { mode, region, host, hostname } : undefined;
}

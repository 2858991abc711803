import { Fault } from "../../model/fault.ts";
import { getExperiment } from "../../store/control/experiments/experiments.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { experimentOf, receiveTraces } from "../otlp.ts";
import { experimentInPublicKey } from "./experiment.ts";
import { mediaEndpoints } from "./media.ts";
import { scoreEndpoints } from "./scores.ts";

// These are the parts of Langfuse's API that its SDKs need in order to send traces, scores and media.

export const langfuseEndpoints: Endpoint[] = [
  endpoint("POST /api/public/otel/v1/traces", ["ingest"], {
    handle: (call) => receiveTraces(call, experimentInPublicKey(call)),
  }),
  // The SDKs call this to check their keys, and to make the address of a trace.
  endpoint("GET /api/public/projects", ["ingest", "read"], {
    async handle(call) {
      const experimentId = experimentOf(call, experimentInPublicKey(call));
      const { id, name } = await getExperiment(call.control, experimentId);
      const organization = { id: "spanloft", name: "Spanloft" };
      return { data: [{ id: String(id), name, organization, metadata: {} }] };
    },
  }),
  ...scoreEndpoints,
  ...mediaEndpoints,
];

/**
 * Gives the error for a part of Langfuse's API that we do not implement. Its status is 404, because
 * the SDKs would retry a 501.
 */
export function notOfLangfuse(method: string, path: string): Fault | undefined {
  if (!path.startsWith("/api/public/")) return undefined;
  const message = `Spanloft takes only traces and scores, with their media, from Langfuse's SDKs. It has no ${method} ${path}.`;
  return new Fault("noRoute", message);
}

import { Fault } from "../../model/fault.ts";
import { getExperiment } from "../../store/control/experiments/experiments.ts";
import { credentialsOf } from "../auth.ts";
import { type Call, type Endpoint, endpoint } from "../endpoint.ts";
import { experimentOf, receiveTraces } from "../otlp.ts";
import { scoreEndpoints } from "./scores.ts";

// These are the parts of Langfuse's API that its SDKs need in order to send traces and scores.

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
];

/**
 * The SDKs send their public key as the Basic user name. A number there names an experiment.
 * Anything else is ignored, so that an app can keep the public key that it had.
 */
function experimentInPublicKey({ c }: Call): string | undefined {
  return credentialsOf(c).user?.match(/^\d+$/)?.[0];
}

/**
 * Gives the error for a part of Langfuse's API that we do not implement. Its status is 404, because
 * the SDKs would retry a 501.
 */
export function notOfLangfuse(method: string, path: string): Fault | undefined {
  if (!path.startsWith("/api/public/")) return undefined;
  // An SDK takes media out of a span before it asks to upload it, and does not put it back.
  const message = path.startsWith("/api/public/media")
    ? "Spanloft takes no media uploads, so this image, audio or file was not kept. Set " +
      "LANGFUSE_MEDIA_UPLOAD_ENABLED=false, and the SDK will leave base64 media in its spans."
    : `Spanloft takes only traces and scores from Langfuse's SDKs. It has no ${method} ${path}.`;
  return new Fault("noRoute", message);
}

import { z } from "zod";
import { parseExperimentId } from "../../model/ids.ts";
import { type PolicySpec, policySpec } from "../../policy/spec.ts";
import { getExperiment, updateExperiment } from "../../store/control/experiments/experiments.ts";
import { type Call, endpoint } from "../endpoint.ts";

const POLICY = "/api/v1/experiments/:experimentId/policy";

const reply = z.object({ policy: policySpec.nullable() });

export const policyEndpoints = [
  endpoint(`GET ${POLICY}`, ["admin"], {
    summary: "What an experiment may store",
    reply,
    handle: async (call) => ({
      policy: (await getExperiment(call.control, experimentIdOf(call))).policy,
    }),
  }),
  endpoint(`PUT ${POLICY}`, ["admin"], {
    summary: "Set what an experiment may store from now on",
    body: policySpec,
    reply,
    handle: (call) => setPolicy(call, call.body),
  }),
  endpoint(`DELETE ${POLICY}`, ["admin"], {
    summary: "Let it store everything",
    reply,
    handle: (call) => setPolicy(call, null),
  }),
];

function experimentIdOf({ access, param }: Call): number {
  return access.reach(parseExperimentId(param("experimentId"), "The experiment"));
}

async function setPolicy(call: Call, policy: PolicySpec | null): Promise<z.output<typeof reply>> {
  await updateExperiment(call.control, experimentIdOf(call), { policy });
  return { policy };
}

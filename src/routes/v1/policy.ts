import { z } from "zod";
import { parseExperimentId } from "../../model/ids.ts";
import { type PolicySpec, policySpec } from "../../policy/spec.ts";
import { getExperiment, updateExperiment } from "../../store/control/experiments/experiments.ts";
import type { AppContext } from "../context.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const common = {
  path: "/experiments/{experimentId}/policy",
  reply: z.object({ policy: policySpec.nullable() }),
};

export const policyEndpoints: Endpoint[] = [
  endpoint({
    ...common,
    method: "get",
    summary: "What an experiment may store",
    handle: async (c) => ({
      policy: (await getExperiment(c.var.storage.control, experimentOf(c))).policy,
    }),
  }),
  endpoint({
    ...common,
    method: "put",
    summary: "Set what an experiment may store from now on",
    body: policySpec,
    handle: (c, { body }) => change(c, body),
  }),
  endpoint({
    ...common,
    method: "delete",
    summary: "Let it store everything",
    handle: (c) => change(c, null),
  }),
];

function experimentOf(c: AppContext): number {
  return c.var.access.reach(parseExperimentId(c.req.param("experimentId") ?? "", "The experiment"));
}

async function change(
  c: AppContext,
  policy: PolicySpec | null,
): Promise<{ policy: PolicySpec | null }> {
  await updateExperiment(c.var.storage.control, experimentOf(c), { policy });
  return { policy };
}

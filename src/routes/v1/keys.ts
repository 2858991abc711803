import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { type ApiKey, deleteKey, insertKey, listKeys } from "../../store/control/keys/keys.ts";
import { KEY_SCOPES } from "../../store/control/tables.ts";
import { hashOf, newKey } from "../auth.ts";
import { experimentId } from "../request.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const scopes = z.array(z.enum(KEY_SCOPES));
const reach = z.object({ scopes, experiment_id: z.string().nullable().describe("Null for all") });
const described = reach.extend({ id: z.string(), name: z.string(), created_ms: z.int() });

export const keyEndpoints: Endpoint[] = [
  endpoint({
    method: "post",
    path: "/keys",
    summary: "Make a key. Its secret is in this answer, and nowhere else.",
    // Strict, since a misspelt experiment_id would make a key for all.
    body: z.strictObject({
      name: z.string().trim().min(1).max(limits.keyChars),
      scopes: scopes.min(1),
      experiment_id: experimentId.optional(),
    }),
    reply: described.extend({ key: z.string() }),
    async handle(c, { body }) {
      const secret = newKey();
      const key = {
        id: crypto.randomUUID().slice(-12),
        name: body.name,
        scopes: KEY_SCOPES.filter((scope) => body.scopes.includes(scope)),
        experimentId: body.experiment_id ?? null,
        createdMs: Date.now(),
      };
      await insertKey(c.var.storage.control, key, hashOf(secret).toString("hex"));
      return { ...shapeOf(key), key: secret };
    },
  }),
  endpoint({
    method: "get",
    path: "/keys",
    summary: "The keys, without their secrets",
    reply: z.object({ keys: z.array(described) }),
    handle: async (c) => ({ keys: (await listKeys(c.var.storage.control)).map(shapeOf) }),
  }),
  endpoint({
    method: "delete",
    path: "/keys/{id}",
    summary: "Revoke a key, at once",
    reply: z.object({}),
    async handle(c) {
      if (await deleteKey(c.var.storage.control, c.req.param("id") ?? "")) return {};
      throw new Fault("notFound", "No key has that ID.");
    },
  }),
  endpoint({
    method: "get",
    path: "/me",
    summary: "What the key of this request may do",
    reply: reach,
    handle: async ({ var: { access } }) => ({
      scopes: [...access.scopes],
      experiment_id: access.experimentId?.toString() ?? null,
    }),
  }),
];

function shapeOf({
  id,
  name,
  scopes,
  experimentId,
  createdMs,
}: ApiKey): z.output<typeof described> {
  return {
    id,
    name,
    scopes,
    experiment_id: experimentId?.toString() ?? null,
    created_ms: createdMs,
  };
}

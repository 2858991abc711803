import { z } from "zod";
import { addScores } from "../../ingest/scores.ts";
import type { NewAssessment } from "../../model/assessment.ts";
import { Fault } from "../../model/fault.ts";
import { limits, MiB } from "../../model/limits.ts";
import { type Call, endpoint } from "../endpoint.ts";
import { statusOf } from "../errors.ts";
import { isObject } from "../request.ts";
import { scoreAsFeedback } from "./score-request.ts";

// An SDK batches unrelated scores, so each one is stored or refused by itself. The SDKs log the
// errors of a reply with the status 207.

/** The SDKs that use the batch endpoint fill a request with up to 2.5 MB. */
const BATCH_BODY_BYTES = 3 * MiB;

const event = z.object({
  id: z.string(),
  type: z.string(),
  timestamp: z.unknown().optional(),
  body: z.unknown().optional(),
});

export const scoreEndpoints = [
  endpoint("POST /api/public/scores", ["ingest", "feedback"], {
    body: z.union([z.array(z.unknown()).max(limits.batchItems), z.looseObject({})]),
    async handle(call) {
      const { c, body } = call;
      const results = await storeEach(call, [body].flat(), (score) => score);
      const faults = results.filter((result) => result instanceof Fault);
      if (!Array.isArray(body)) {
        if (faults[0]) throw faults[0];
        return { id: (results[0] as NewAssessment).id };
      }
      if (faults.length === 0) return c.json({ message: "Accepted" }, 202);
      const errors = faults.map(({ message }) => ({ message }));
      const rejected = errors.length;
      return c.json({ accepted: results.length - rejected, rejected, errors }, 207);
    },
  }),
  endpoint("POST /api/public/ingestion", ["ingest", "feedback"], {
    body: z.object({ batch: z.array(event).max(limits.batchItems) }),
    maxBodyBytes: BATCH_BODY_BYTES,
    async handle(call) {
      const results = await storeEach(call, call.body.batch, scoreIn);
      const replies = call.body.batch.map(({ id }, index) => {
        const result = results[index];
        if (!(result instanceof Fault)) return { id, status: 201 };
        return { id, status: statusOf(result), message: result.message };
      });
      const successes = replies.filter(({ message }) => message === undefined);
      const errors = replies.filter(({ message }) => message !== undefined);
      return call.c.json({ successes, errors }, errors.length > 0 ? 207 : 200);
    },
  }),
];

function scoreIn({ type, timestamp, body }: z.output<typeof event>): unknown {
  if (type === "score-create") return isObject(body) ? { timestamp, ...body } : body;
  throw new Fault(
    "invalid",
    "Spanloft takes only score-create events here, so this one was not kept. Send traces with " +
      "an SDK that uses OpenTelemetry: langfuse 3 or later for Python, or @langfuse/otel.",
  );
}

/** Gives, for each item in order, the feedback that was stored or the reason why it was not. */
async function storeEach<Item>(
  { access, storage }: Call,
  items: Item[],
  scoreOf: (item: Item) => unknown,
): Promise<(NewAssessment | Fault)[]> {
  const nowMs = Date.now();
  const results = items.map((item) => {
    try {
      return scoreAsFeedback(scoreOf(item), access.isPublic, nowMs);
    } catch (error) {
      if (error instanceof Fault) return error;
      throw error;
    }
  });
  const scores = results.filter((result): result is NewAssessment => !(result instanceof Fault));
  access.checkMayAdd(scores);
  const mayReplace = access.has("ingest") || access.has("edit");
  const faultOf = await addScores(storage, scores, { allowance: access.allowance, mayReplace });
  return results.map((result) => (result instanceof Fault ? result : (faultOf(result) ?? result)));
}

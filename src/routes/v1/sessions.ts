import { z } from "zod";
import { withFreshTotals } from "../../ingest/totals.ts";
import { listSessions } from "../../store/volume/queries/sessions.ts";
import { pageSize, pageToken, tokenOf } from "../paging.ts";
import { experimentId, integer } from "../request.ts";
import { endpoint } from "./endpoint.ts";
import { sums, sumsShape } from "./usage.ts";

export const sessionsEndpoint = endpoint({
  method: "get",
  path: "/sessions",
  summary: "An experiment's sessions with their totals, the latest active first",
  query: z.strictObject({
    experiment_id: experimentId.optional().describe("The key's own, or else 0, unless given"),
    since_ms: integer.default(0).describe("Only sessions with a trace that started since"),
    max_results: pageSize,
    page_token: tokenOf(z.tuple([z.int(), z.string()])),
  }),
  reply: z.object({
    sessions: z.array(
      sums.extend({
        session_id: z.string(),
        user: z.string().nullable(),
        trace_count: z.int(),
        error_count: z.int(),
        start_ms: z.int(),
        end_ms: z.int(),
        first_request: z.string().nullable(),
      }),
    ),
    next_page_token: z.string().optional(),
  }),
  async handle(c, { query: { experiment_id, since_ms, max_results, page_token } }) {
    const { access, storage } = c.var;
    const experimentId = access.reach(experiment_id ?? access.experimentId ?? 0);
    // One more than the page tells whether there is a next.
    const wanted = { experimentId, sinceMs: since_ms, limit: max_results + 1 };
    const found = await withFreshTotals(storage, [experimentId], (view) =>
      listSessions(view, wanted, page_token),
    );
    const last = found.length > max_results ? found[max_results - 1] : undefined;
    return {
      sessions: found.slice(0, max_results).map((session) => ({
        session_id: session.id,
        user: session.user,
        trace_count: session.traceCount,
        error_count: session.errorCount,
        start_ms: session.startMs,
        end_ms: session.endMs,
        first_request: session.firstRequest,
        ...sumsShape(session),
      })),
      next_page_token: pageToken(last && [last.lastStartMs, last.id]),
    };
  },
});

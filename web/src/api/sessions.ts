import { call, type Page, type Paged } from "./http.ts";
import type { Sums } from "./traces.ts";

export interface Session extends Sums {
  id: string;
  user: string | null;
  trace_count: number;
  error_count: number;
  start_ms: number;
  end_ms: number;
  first_request: string | null;
}

export async function listSessions(
  experiment_id: string,
  page_token: string | undefined,
  signal: AbortSignal,
): Promise<Page<Session>> {
  type Reply = Paged & { sessions: (Session & { session_id: string })[] };
  const query = { experiment_id, max_results: 50, page_token };
  const { sessions, next_page_token } = await call<Reply>("/api/v1/sessions", { query, signal });
  return {
    items: sessions.map((each) => ({ ...each, id: each.session_id })),
    next: next_page_token,
  };
}

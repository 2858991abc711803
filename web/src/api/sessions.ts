import type { SessionReport } from "../../../src/read/reports.ts";
import { call, type Page, type Paged } from "./http.ts";

export type Session = SessionReport & { id: string };

export async function listSessions(
  experiment_id: string,
  page_token: string | undefined,
  signal: AbortSignal,
): Promise<Page<Session>> {
  type Reply = Paged & { sessions: SessionReport[] };
  const query = { experiment_id, max_results: 50, page_token };
  const { sessions, next_page_token } = await call<Reply>("/api/v1/sessions", { query, signal });
  return {
    items: sessions.map((each) => ({ ...each, id: each.session_id })),
    next: next_page_token,
  };
}

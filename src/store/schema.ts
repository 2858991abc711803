// D1 bills every row and index entry written, so each index serves a query named beside it.
// After a change to a table, run `npm run db:generate`.

export * from "./tables/annotations.ts";
export * from "./tables/archive.ts";
export type { Texts } from "./tables/common.ts";
export * from "./tables/runs.ts";
export * from "./tables/settings.ts";
export * from "./tables/traces.ts";

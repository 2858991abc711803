import { applyD1Migrations } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, vi } from "vitest";
import { breaches, emptyStorage } from "./harness.ts";

for (const db of [env.DB, env.SPARE]) await applyD1Migrations(db, env.MIGRATIONS);

beforeEach(() => emptyStorage());

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  expect(breaches.splice(0)).toEqual([]);
});

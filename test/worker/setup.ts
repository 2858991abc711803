import { applyD1Migrations } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeEach, expect, vi } from "vitest";
import { breaches, emptyStorage } from "./harness.ts";

await applyD1Migrations(env.DB, env.MIGRATIONS);

beforeEach(emptyStorage);

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  expect(breaches.splice(0)).toEqual([]);
});

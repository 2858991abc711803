import { expect, test } from "vitest";
import { pageRoutes } from "../../src/routes/pages.ts";
import { invoke } from "./harness.ts";

const ASSETS = { fetch: async (url) => new Response(new URL(url).pathname) };
const NO_KEY = { SPANLOFT_ADMIN_KEY: undefined };
const LOCAL = { ...NO_KEY, SPANLOFT_ON_LOOPBACK: true };
const PATHS = pageRoutes.routes.map(({ path }) => path.replace(/:\w+/, "x"));

const open = (path, settings = {}, headers = {}) =>
  invoke(`http://127.0.0.1:4318${path}`, { headers }, { ASSETS, ...settings });

test.each(PATHS)("%s opens without a key, under a strict policy", async (path) => {
  const response = await open(path);
  const file = path.startsWith("/assets/") ? path : "/";
  expect([response.status, await response.text()]).toEqual([200, file]);
  const policy = response.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|http|\*/);
});

test.each(PATHS)("%s is closed without an admin key, except on loopback", async (path) => {
  const responses = [
    await open(path, NO_KEY),
    await open(path, LOCAL),
    await open(path, LOCAL, { host: "example.test" }),
    await open(path, LOCAL, { origin: "https://example.test" }),
  ];
  expect(responses.map(({ status }) => status)).toEqual([401, 200, 403, 403]);
});

test("an address that is no page still needs a key", async () => {
  for (const path of ["/traces/x/y", "/api/v1/me", "/elsewhere"]) {
    expect((await open(path)).status).toBe(401);
  }
});

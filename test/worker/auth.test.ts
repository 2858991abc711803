import { describe, expect, test } from "vitest";
import { app } from "../../src/routes/app.ts";
import { PROTOBUF } from "../support/client.ts";
import { decode } from "../support/proto.ts";
import { invoke, KEY } from "./harness.ts";

const NO_KEY = { SPANLOFT_ADMIN_KEY: undefined };
const LOCAL = { ...NO_KEY, SPANLOFT_ON_LOOPBACK: true };

const status = async (headers, overrides, url = "https://spanloft.test/version") =>
  (await invoke(url, { headers }, overrides)).status;

const guardedRoutes = [...app.routes, { method: "GET", path: "/no/such/route" }]
  .filter(({ path }) => path !== "/health" && path !== "/*")
  .map(({ method, path }) => [method === "ALL" ? "PUT" : method, path]);

describe.each(guardedRoutes)("%s %s", (method, path) => {
  test("is closed without the right key", async () => {
    const attempts = [
      [{}, {}],
      [{ authorization: "Bearer wrong" }, {}],
      [{}, NO_KEY],
      [{ authorization: "Bearer " }, { SPANLOFT_ADMIN_KEY: "" }],
      [{ authorization: "Bearer undefined" }, NO_KEY],
    ];
    for (const [headers, overrides] of attempts) {
      const response = await invoke(`http://127.0.0.1${path}`, { method, headers }, overrides);
      expect(response.status).toBe(401);
    }
  });
});

test("/health is open", async () => {
  expect(await status({}, {}, "https://spanloft.test/health")).toBe(200);
  expect(await status({}, NO_KEY, "https://spanloft.test/health")).toBe(200);
});

test("the key is taken as a bearer token or as the Basic password", async () => {
  expect(await status({ authorization: `bearer ${KEY}` })).toBe(200);
  expect(await status({ authorization: `Basic ${btoa(`anyone:${KEY}`)}` })).toBe(200);
  expect(await status({ authorization: `Basic ${btoa(`${KEY}:`)}` })).toBe(401);
  expect(await status({ authorization: `Bearer ${KEY}x` })).toBe(401);
  expect(
    await status({ authorization: `Basic ${btoa(":a:b")}` }, { SPANLOFT_ADMIN_KEY: "a:b\n" }),
  ).toBe(200);
});

test("a closed server names the setting, in the request's encoding", async () => {
  const init = { method: "POST", headers: PROTOBUF };
  const response = await invoke("https://spanloft.test/v1/traces", init, NO_KEY);
  expect(decode("Status", await response.arrayBuffer()).message).toContain("SPANLOFT_ADMIN_KEY");
});

test("a local server without a key refuses a foreign Host or Origin", async () => {
  const url = "http://127.0.0.1:4318/version";
  expect(await status({}, LOCAL, url)).toBe(200);
  expect(
    await status({ host: "localhost:4318", origin: "http://localhost:4318" }, LOCAL, url),
  ).toBe(200);
  for (const headers of [
    { host: "example.test" },
    { host: "localhost.example.test" },
    { origin: "https://example.test" },
    { origin: "http://127.0.0.1:3000" },
    { origin: "null" },
  ]) {
    expect(await status(headers, LOCAL, url)).toBe(403);
  }
});

test("a text variable cannot open the server, and a local server with a key needs it", async () => {
  const url = "http://127.0.0.1:4318/version";
  expect(await status({}, { ...NO_KEY, SPANLOFT_ON_LOOPBACK: "true" }, url)).toBe(401);
  expect(await status({}, { SPANLOFT_ON_LOOPBACK: true }, url)).toBe(401);
});

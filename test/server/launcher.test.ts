/** @module-tag long */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test, vi } from "vitest";
import { bundle } from "../../cli/project.ts";
import { startServer } from "../../cli/server.ts";
import { emptyServer } from "../support/command.ts";
import { clientOf, launch, SERVE, scratchFolder, start } from "../support/launch.ts";
import { locationOf, span, usageOf } from "../support/spans.ts";

test("npm start prints what to paste, and npm run demo sends traces to it", async () => {
  const variables = { SPANLOFT_ADMIN_KEY: "a-secret-key" };
  const { url, welcome, api } = await launch(scratchFolder(), variables);
  expect(welcome).toContain(`OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${url}/v1/traces`);
  expect(welcome).not.toContain(variables.SPANLOFT_ADMIN_KEY);
  expect((await fetch(`${url}/version`)).status).toBe(401);

  const demo = await start("npm", ["run", "demo", "--", "--url", url], variables).finished();
  expect(demo).toMatchObject({ code: 0, output: expect.stringContaining("Stored 3 traces") });
  const { traces } = await api.search();
  expect(traces.map((info) => usageOf(info).total_tokens > 0)).toEqual([true, true, true]);
});

test("what was acknowledged survives kill -9", async () => {
  const dataDir = scratchFolder();
  const first = await launch(dataDir);
  await first.api.send([span()]);
  await first.api.archiveNow();
  await first.api.send([span({ id: 2, parent: 1 })]);
  const before = await first.api.trace();
  await first.stop("SIGKILL");
  expect(await (await launch(dataDir)).api.trace()).toEqual(before);
  expect(before.spans).toHaveLength(2);
});

test("stopping npm stops the server", async () => {
  const { url, terminate } = await launch();
  await terminate();
  await vi.waitFor(() => expect(fetch(`${url}/health`)).rejects.toThrow());
});

test("kill -9 of the launcher alone ends workerd, and the folder is free at once", async () => {
  const dataDir = scratchFolder();
  const { url, api, terminate } = await launch(dataDir, {}, SERVE);
  await api.send([span()]);
  await terminate("SIGKILL");
  await vi.waitFor(() => expect(fetch(`${url}/health`)).rejects.toThrow(), { timeout: 10_000 });
  expect(await (await emptyServer({}, dataDir)).api.find("")).toEqual([1]);
});

/** Gives what `serve` said as it refused to start. */
async function refusalOf(dataDir) {
  const failure = await launch(dataDir, {}, SERVE).then(() => "It started.", String);
  return failure.replaceAll(dataDir, "DIR");
}

test("a second server on a data folder refuses, and does the first no harm", async () => {
  const dataDir = scratchFolder();
  const { api } = await emptyServer({}, dataDir);
  const built = join(dataDir, ".viewer-build");
  expect(await refusalOf(dataDir)).toContain("is using the data folder DIR");
  expect(existsSync(built)).toBe(false);
  await api.send([span()]);
});

test("a folder is refused while a workerd without a lock has it, or once a later version has", async () => {
  const dataDir = scratchFolder();
  await (await emptyServer({}, dataDir)).stop();
  const other = new Miniflare({
    cf: false,
    modules: true,
    script: "export default {}",
    d1Databases: { DB: "spanloft" },
    d1Persist: join(dataDir, "database"),
  });
  try {
    const database = await other.getD1Database("DB");
    await database.exec("INSERT INTO d1_migrations (name) VALUES ('9999_later.sql')");
    expect(await refusalOf(dataDir)).toContain("is using the data folder DIR");
  } finally {
    await other.dispose();
  }
  expect(await refusalOf(dataDir)).toMatch(/A later version of Spanloft .*9999_later/);
});

test("without a key, only a loopback Host and the server's own Origin get in", async () => {
  const { url } = await launch();
  const status = async (headers) =>
    (await once(get(`${url}/version`, { headers }), "response"))[0].resume().statusCode;
  expect(await status({})).toBe(200);
  expect(await status({ origin: url })).toBe(200);
  expect(await status({ host: "example.test" })).toBe(403);
  expect(await status({ origin: "https://example.test" })).toBe(403);
});

test("a bad setting or a port in use stops the start, by name", async () => {
  const attempt = (port, variables) =>
    start("npm", ["start", "--", "--port", port, "--data", scratchFolder()], variables).finished();
  expect(await attempt("0", { SPANLOFT_ARCHIVE_AFTER: "1w" })).toMatchObject({
    code: 1,
    output: expect.stringContaining("SPANLOFT_ARCHIVE_AFTER"),
  });
  const { port } = new URL((await launch()).url);
  expect(await attempt(port)).toMatchObject({
    code: 1,
    output: expect.stringContaining("Address already in use"),
  });
});

test("a pass that fails shows as a failed run, and the server goes on", async () => {
  const variables = { SPANLOFT_ARCHIVE_AFTER: "soon" };
  const server = await startServer({
    script: await bundle(),
    port: 0,
    dataDir: scratchFolder(),
    variables,
  });
  onTestFinished(server.stop);
  expect(await server.fireSchedule()).toBe(false);
  await clientOf(server.url).send([span()]);
});

test("firing the schedule runs a pass", async () => {
  const server = await startServer({
    script: await bundle(),
    port: 0,
    dataDir: scratchFolder(),
    variables: {},
  });
  onTestFinished(server.stop);
  const api = clientOf(server.url);
  await api.send([span()]);
  await api.setTag("mlflow.trace.archiveNow", "{}");
  expect(await server.fireSchedule()).toBe(true);
  expect(locationOf(await api.info())).toBe("ARCHIVE_REPO");
});

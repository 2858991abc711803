// Each way in which a user or a process manager stops the server cleanly.
import { mkdirSync, rmdirSync } from "node:fs";
import { expect, test } from "vitest";
import { emptyServer } from "../support/command.ts";
import {
  databaseIn,
  expectOthersKept,
  filesWithSecret,
  storeAndDelete,
} from "../support/erasure.ts";
import { launch, NPM_START, SERVE, scratchFolder } from "../support/launch.ts";

const WAYS = {
  "Ctrl-C in a terminal": [SERVE, (server) => server.stop("SIGINT")],
  "Ctrl-C under npm": [NPM_START, (server) => server.stop("SIGINT")],
  "SIGINT to npm alone": [NPM_START, (server) => server.terminate("SIGINT")],
  "SIGTERM to the launcher alone": [SERVE, (server) => server.terminate("SIGTERM")],
  "SIGTERM to the whole group": [NPM_START, (server) => server.stop("SIGTERM")],
  "a terminal that closes": [SERVE, (server) => server.stop("SIGHUP")],
  "kill -9 of npm alone": [NPM_START, (server) => server.terminate("SIGKILL")],
};

test.each(Object.keys(WAYS))("after %s, no file holds a deleted trace", async (name) => {
  const [way, stop] = WAYS[name];
  const dataDir = scratchFolder();
  const server = await launch(dataDir, {}, way);
  await storeAndDelete(server.api);
  await stop(server);
  expect(filesWithSecret(dataDir)).toEqual([]);
  expect((await server.finished()).output).not.toMatch(/spanloft serve:|Error/);
  await expectOthersKept((await emptyServer({}, dataDir)).api);
});

test("a rewrite that fails is reported, blocks no start, and is made good later", async () => {
  const dataDir = scratchFolder();
  const first = await launch(dataDir, {}, SERVE);
  await storeAndDelete(first.api);
  const obstacle = `${databaseIn(dataDir)}.draft`;
  mkdirSync(obstacle);
  await first.stop();
  expect(await first.finished()).toMatchObject({
    code: 1,
    output: expect.stringContaining("Deleted data could not be erased"),
  });
  const second = await emptyServer({}, dataDir);
  await expectOthersKept(second.api);
  rmdirSync(obstacle);
  await second.stop();
  expect(filesWithSecret(dataDir)).toEqual([]);
});

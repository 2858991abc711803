// Runs the real wrangler against a mock of Cloudflare's API on loopback.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bundle } from "../../cli/project.ts";
import { command, stubServer } from "../support/command.ts";
import { scratchFolder } from "../support/launch.ts";
import { mockCloudflare } from "./cloudflare-mock.ts";

const S3 = {
  SPANLOFT_ARCHIVE_URL: "s3://traces/prod",
  AWS_ENDPOINT_URL_S3: "https://s3.example.test",
  AWS_ACCESS_KEY_ID: "the-access-key",
  AWS_SECRET_ACCESS_KEY: "the-secret-key",
};

async function setUp() {
  const cloudflare = await mockCloudflare();
  const places = { XDG_CONFIG_HOME: scratchFolder(), TMPDIR: scratchFolder() };
  const savedFile = join(places.XDG_CONFIG_HOME, "spanloft/deployments.json");
  return {
    ...cloudflare,
    places,
    savedFile,
    saved: () => JSON.parse(readFileSync(savedFile, "utf8")),
    deploy: (variables, ...args) =>
      command({ ...cloudflare.variables, ...places, ...variables }).run("deploy", ...args),
  };
}

test("deploy creates everything, and a second run keeps the key and the settings", async () => {
  const { account, bindings, deploy, saved, savedFile, places } = await setUp();
  const first = await deploy({ ...S3, SPANLOFT_ARCHIVE_AFTER: "3d" }, "--json");
  expect(first.code, first.stderr).toBe(0);
  const url = "https://spanloft.example.workers.dev";
  expect(JSON.parse(first.stdout)).toMatchObject({ url, admin_key: "made" });
  expect(account.events.join()).toMatch(/^(migration,)+upload$/);
  expect(account.modules).toEqual(["index.js"]);
  expect(account.worker.script === (await bundle()), "The bundle is uploaded as it is").toBe(true);
  expect(account.schedules).toEqual([{ cron: "*/5 * * * *" }]);

  const [{ adminKey }] = saved();
  expect(adminKey).toHaveLength(43);
  expect(statSync(savedFile).mode & 0o777).toBe(0o600);
  const expected = {
    DB: { id: account.databases[0].uuid },
    ARCHIVE: { bucket_name: "spanloft-archive" },
    ASSETS: { type: "assets" },
    RATE_LIMITER: { type: "ratelimit" },
    SPANLOFT_ADMIN_KEY: { type: "secret_text", text: adminKey },
    SPANLOFT_ARCHIVE_AFTER: { type: "plain_text", text: "3d" },
    AWS_SECRET_ACCESS_KEY: { type: "secret_text", text: S3.AWS_SECRET_ACCESS_KEY },
  };
  expect(bindings()).toMatchObject(expected);
  expect(first.stdout + first.stderr).not.toMatch(new RegExp(`${adminKey}|the-secret-key`));
  expect(readdirSync(places.TMPDIR).filter((name) => name.startsWith("spanloft"))).toEqual([]);

  account.events.length = 0;
  const second = await deploy({
    SPANLOFT_ADMIN_KEY: "another-key-that-is-long-enough",
    SPANLOFT_DELETE_AFTER: "90d",
    AWS_SECRET_ACCESS_KEY: "for-other-work",
  });
  expect(second.stdout, second.stderr).toContain("admin key is unchanged");
  expect(account.events).toEqual(["upload"]);
  expect(bindings()).toMatchObject({ ...expected, SPANLOFT_DELETE_AFTER: { text: "90d" } });
  expect([account.databases.length, account.buckets.length]).toEqual([1, 1]);
  expect(saved()).toMatchObject([{ url, adminKey }]);
});

test("a step that fails stops the deployment, and the next run finishes it", async () => {
  const { account, bindings, deploy, saved } = await setUp();
  for (const step of ["secrets", "migration", "upload"]) {
    account.refuses = step;
    const { code, stderr } = await deploy();
    expect([code, stderr, account.worker], step).toEqual([
      1,
      expect.stringContaining("Refused by the mock"),
      undefined,
    ]);
  }
  const [{ adminKey }] = saved();
  account.refuses = undefined;
  expect((await deploy()).code).toBe(0);
  expect(bindings().SPANLOFT_ADMIN_KEY.text).toBe(adminKey);
});

test("a bad setting, another's Worker and a dry run all change nothing", async () => {
  const { account, deploy } = await setUp();
  const bad = {
    SPANLOFT_ARCHIVE_AFTER: { SPANLOFT_ARCHIVE_AFTER: "1w" },
    SPANLOFT_ADMIN_KEY: { SPANLOFT_ADMIN_KEY: "short" },
    AWS_SECRET_ACCESS_KEY: { ...S3, AWS_SECRET_ACCESS_KEY: "" },
    AWS_SESSION_TOKEN: { ...S3, AWS_SESSION_TOKEN: "expires" },
    AWS_ENDPOINT_URL_S3: { ...S3, AWS_ENDPOINT_URL_S3: "http://127.0.0.1:9000" },
  };
  for (const [name, variables] of Object.entries(bad)) {
    expect(await deploy(variables)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`: ${name}`),
    });
  }
  expect(await deploy({}, "--dry-run")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("env.DB"),
  });
  account.worker = { bindings: [] };
  expect((await deploy()).stderr).toContain("may be something else");
  expect(account).toMatchObject({ databases: [], buckets: [], events: [] });
});

test("later commands use the saved address, and send its key nowhere else", async () => {
  const seen = [];
  const listen = () =>
    stubServer(({ headers }) => {
      seen.push(headers.authorization);
      return { body: '{"keys":[]}' };
    });
  const [url, other] = [await listen(), await listen()];
  const XDG_CONFIG_HOME = scratchFolder();
  mkdirSync(join(XDG_CONFIG_HOME, "spanloft"));
  const deployments = [{ name: "spanloft", databaseId: "1", url, adminKey: "saved" }];
  writeFileSync(join(XDG_CONFIG_HOME, "spanloft/deployments.json"), JSON.stringify(deployments));
  const { json } = command({ XDG_CONFIG_HOME });
  await json("keys", "list");
  await json("keys", "list", "--url", other);
  expect(seen).toEqual(["Bearer saved", undefined]);
});

import { createHash } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { traceFile } from "../support/client.ts";
import { span, traceId } from "../support/spans.ts";
import {
  api,
  apiWithKey,
  bucketText,
  count,
  invoke,
  objectKeys,
  restored,
  rows,
} from "./harness.ts";

const IMAGE = Buffer.from("89504e470d0a1a0aff00fe", "hex");
const HASH = createHash("sha256").update(IMAGE).digest();
const MEDIA_ID = HASH.toString("base64url").slice(0, 22);
// This is how the docs tell a reader to get from a media's ID to its attachment.
const FILE = `attachments/${Buffer.from(MEDIA_ID, "base64url")
  .toString("hex")
  .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}`;

const announce = (changes = {}, server = api) =>
  server.call("POST", "/api/public/media", {
    traceId: traceId(1),
    contentLength: IMAGE.length,
    sha256Hash: HASH.toString("base64"),
    ...changes,
  });
const uploadUrl = async (server = api) => (await announce({}, server)).body.uploadUrl;
const put = async (url, body = IMAGE, settings = {}) =>
  (await invoke(url, { method: "PUT", body }, settings)).status;
const download = async (server = api, experiment = "0") =>
  Buffer.from(await (await server.fetch(traceFile(FILE, 1, experiment))).arrayBuffer());

test("media that comes before its spans is kept, and changes nothing that they say", async () => {
  const { body } = await announce();
  expect([body.mediaId, await put(body.uploadUrl)]).toEqual([MEDIA_ID, 200]);
  await api.archiveNow();
  const attributes = { "gen_ai.usage.input_tokens": 7, "session.id": "s", "input.value": "hi" };
  await api.send([1, 2].map((trace) => span({ trace, start: 5, attributes })));
  const twin = JSON.stringify(await api.info(2)).replaceAll(traceId(2), traceId(1));
  expect(await api.info(1)).toEqual(JSON.parse(twin));

  // A second announcement meets the finished trace.
  expect(await put(await uploadUrl())).toBe(200);
  expect([await api.info(1), await download()]).toEqual([JSON.parse(twin), IMAGE]);
  // The isolate may hold its key from an earlier test, whose rows are gone, so we store one here.
  const secret = "5e".repeat(32);
  await rows(`INSERT OR REPLACE INTO server_state VALUES ('signing key', '${secret}')`);
  await api.archiveNow();
  expect(await download(await restored())).toEqual(IMAGE);
  expect(await bucketText()).not.toContain(secret);
});

test("a forged, altered or expired upload stores nothing", async () => {
  const url = await uploadUrl();
  const withParam = (name, value) => {
    const changed = new URL(url);
    changed.searchParams.set(name, Buffer.from(value).toString("base64url"));
    return changed.href;
  };
  const grant = JSON.parse(
    String(Buffer.from(new URL(url).searchParams.get("grant"), "base64url")),
  );
  const forged = [
    url.split("?")[0],
    withParam("signature", Buffer.alloc(32)),
    withParam("signature", ""),
    ...Object.keys(grant).map((key) =>
      withParam("grant", JSON.stringify({ ...grant, [key]: grant[key] + 1 })),
    ),
  ];
  for (const each of forged) expect(await put(each)).toBe(403);
  expect([
    await put(url, Buffer.alloc(IMAGE.length)),
    await put(url, IMAGE.subarray(1)),
    await put(url, Buffer.concat([IMAGE, IMAGE])),
    await put(url, IMAGE, { SPANLOFT_ADMIN_KEY: undefined }),
  ]).toEqual([400, 400, 413, 401]);

  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 61 * 60_000);
  onTestFinished(() => clock.mockRestore());
  expect([await put(url), await objectKeys()]).toEqual([403, []]);
});

test("media goes to its trace's experiment, which a key for another cannot reach", async () => {
  const app = await api.createExperiment("app");
  expect(await put(await uploadUrl(await apiWithKey(["ingest"], app)))).toBe(200);
  const url = await uploadUrl();
  expect([await put(url), await download(api, app)]).toEqual([200, IMAGE]);
  expect((await announce({}, await apiWithKey(["ingest"], "0"))).status).toBe(403);
  await api.deleteTraces([1], app);
  expect(await put(url)).toBe(404);
});

test("a policy that keeps no attachments gives no URL, and stops one given before", async () => {
  const earlier = await uploadUrl();
  await api.setPolicy({ metadata_only: true });
  const { body } = await announce({ traceId: traceId(2) });
  expect(body).toEqual({ mediaId: MEDIA_ID, uploadUrl: null });
  expect([await put(earlier), await count("traces"), await objectKeys()]).toEqual([403, 1, []]);
});

test("a bad announcement is refused, and creates no trace", async () => {
  const statuses = [];
  for (const bad of [{ traceId: null }, { sha256Hash: "x" }, { contentLength: 2 ** 25 + 1 }]) {
    statuses.push((await announce(bad)).status);
  }
  expect([statuses, await count("traces")]).toEqual([[400, 400, 413], 0]);
});

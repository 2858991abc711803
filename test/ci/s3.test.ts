import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startServer } from "../../cli/server.ts";
import { bucketContract, openBucket } from "../support/bucket-contract.ts";
import { TRACES } from "../support/client.ts";
import { clientOf, launch, scratchFolder } from "../support/launch.ts";
import { decodeRequest, flatten } from "../support/proto.ts";
import { apartFromLocation, chat, locationOf, request, span, traceId } from "../support/spans.ts";
import { startMinio } from "./minio.ts";

const minio = {};
beforeAll(async () => Object.assign(minio, await startMinio()));
afterAll(() => minio.stop?.());

bucketContract(() => minio.variables);

test.each([
  [{ AWS_SECRET_ACCESS_KEY: "wrong" }, "SignatureDoesNotMatch"],
  [{ SPANLOFT_ARCHIVE_URL: "s3://absent" }, "NoSuchBucket"],
])("%j is a failure, not a missing object", async (change, name) => {
  const bucket = await openBucket({ ...minio.variables, ...change });
  await expect(bucket.get("key")).rejects.toThrow(name);
  await expect(bucket.put("key", Buffer.from("x"))).rejects.toThrow(name);
});

test("the bundle that the package deploys archives to S3, where gzip can read it", async () => {
  const variables = { ...minio.variables, SPANLOFT_ARCHIVE_URL: "s3://traces/deployed" };
  const script = readFileSync("dist/worker.js", "utf8");
  const server = await startServer({ script, port: 0, dataDir: scratchFolder(), variables });
  onTestFinished(server.stop);
  const api = clientOf(server.url);
  const spans = [span(), span({ id: 2, parent: 1, attributes: chat(5, 5) }), span({ trace: 2 })];
  await api.send(spans);
  const before = await api.trace();
  await api.setTag("mlflow.trace.archiveNow", "{}");
  expect(await server.fireSchedule()).toBe(true);
  const after = await api.trace();
  expect([locationOf(after.trace_info), apartFromLocation(after)]).toEqual([
    "ARCHIVE_REPO",
    apartFromLocation(before),
  ]);

  const { Contents } = await minio.s3.send(
    new ListObjectsV2Command({ Bucket: "traces", Prefix: "deployed/0/" }),
  );
  expect(Contents.map(({ Key }) => Key.split(".")[1])).toEqual(["json", "otlp"]);
  const { Body } = await minio.s3.send(
    new GetObjectCommand({ Bucket: "traces", Key: Contents[1].Key }),
  );
  const inflated = execFileSync("gzip", ["-dc"], { input: await Body.transformToByteArray() });
  expect(flatten(decodeRequest(inflated))).toEqual(flatten(request(spans)));
});

test("a move from the local archive to S3 strands nothing, and an outage is 503", async () => {
  const own = await startMinio();
  onTestFinished(own.stop);
  const dataDir = scratchFolder();
  const local = await launch(dataDir);
  await local.api.send([span()]);
  await local.api.archiveNow();
  await local.stop();

  const { api } = await launch(dataDir, own.variables);
  await api.send([span({ id: 2, parent: 1 })]);
  await api.archiveNow();
  expect((await api.trace()).spans).toHaveLength(2);

  expect((await api.status()).warnings).toEqual([
    expect.stringContaining("r2://ARCHIVE was the archive before"),
  ]);

  await own.stop();
  expect((await api.call("GET", `${TRACES}/get?trace_id=${traceId(1)}`)).status).toBe(503);
  await api.send([span({ trace: 2 })]);
  await api.setTag("mlflow.trace.archiveNow", "{}");
  expect((await api.call("POST", "/api/v1/archive/run")).status).toBe(503);
  expect(locationOf((await api.trace(2)).trace_info)).toBe("TRACKING_STORE");
});

test("an archive that is out of reach says what to do, and doing that mends it", async () => {
  const old = await startMinio();
  onTestFinished(old.stop);
  const dataDir = scratchFolder();
  const before = await launch(dataDir, {
    ...old.variables,
    SPANLOFT_ARCHIVE_URL: "s3://traces/old",
  });
  await before.api.send([span(), span({ trace: 2 })]);
  await before.api.archiveNow();
  await before.stop();

  const variables = { ...minio.variables, SPANLOFT_ARCHIVE_URL: "s3://traces/moved" };
  const { api } = await launch(dataDir, variables);
  expect(await api.call("GET", `${TRACES}/get?trace_id=${traceId(1)}`)).toMatchObject({
    status: 503,
    body: {
      message: expect.stringContaining(
        'POST {"from": "s3://traces/old"} to /api/v1/archive/relocate',
      ),
    },
  });
  const relocate = () => api.call("POST", "/api/v1/archive/relocate", { from: "s3://traces/old" });
  expect((await relocate()).body.message).toMatch(/Copy all objects/);
  const { Contents } = await old.s3.send(new ListObjectsV2Command({ Bucket: "traces" }));
  for (const { Key } of Contents) {
    const { Body } = await old.s3.send(new GetObjectCommand({ Bucket: "traces", Key }));
    const copy = {
      Bucket: "traces",
      Key: Key.replace("old", "moved"),
      Body: await Body.transformToByteArray(),
    };
    await minio.s3.send(new PutObjectCommand(copy));
  }
  expect((await relocate()).body).toEqual({ objects: 2 });
  await api.deleteTraces([2]);
  await api.runPass();
  expect([(await api.trace()).spans.length, (await api.status()).warnings]).toEqual([1, []]);

  const fresh = await launch(scratchFolder(), variables);
  await fresh.api.restore();
  expect([await fresh.api.find(""), await fresh.api.trace()]).toEqual([[1], await api.trace()]);
});

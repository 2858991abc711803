import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { vi } from "vitest";
import { freePort, start } from "../support/launch.ts";

/** Starts the `minio` on PATH on loopback, with an empty bucket named `traces`. */
export async function startMinio() {
  const credentials = { accessKeyId: "test-access-key", secretAccessKey: "test-secret-key" };
  const folder = mkdtempSync(join(tmpdir(), "spanloft-minio-"));
  const address = `127.0.0.1:${await freePort()}`;
  const endpoint = `http://${address}`;
  const run = async () => {
    const started = start(
      "minio",
      ["server", join(folder, "data"), "--address", address, "--certs-dir", folder],
      {
        MINIO_ROOT_USER: credentials.accessKeyId,
        MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
        MINIO_BROWSER: "off",
        MINIO_UPDATE: "off",
      },
    );
    await started.printed(/API: /);
    return started;
  };
  let minio = await run();
  const s3 = new S3Client({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  await vi.waitFor(() => s3.send(new CreateBucketCommand({ Bucket: "traces" })), 30_000);
  return {
    s3,
    variables: {
      SPANLOFT_ARCHIVE_URL: "s3://traces/some/prefix/",
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    },
    /** Kills it, and starts it again on the same data once `meanwhile` is done. */
    async outage(meanwhile) {
      await minio.stop("SIGKILL");
      await meanwhile();
      minio = await run();
    },
    async stop() {
      await minio.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

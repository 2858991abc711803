/** @module-tag long */
// The S3 driver against a store that is odd or broken in ways that MinIO cannot be made to be.
import { expect, test } from "vitest";
import { openBucket } from "../support/bucket-contract.ts";
import { stubServer } from "../support/command.ts";

async function bucketAnswering(answer) {
  return openBucket({
    SPANLOFT_ARCHIVE_URL: "s3://traces",
    AWS_ENDPOINT_URL_S3: await stubServer(answer),
    AWS_ACCESS_KEY_ID: "id",
    AWS_SECRET_ACCESS_KEY: "secret",
  });
}

function page(keys, token, isTruncated = token !== undefined) {
  const contents = keys.map((key) => `<Contents><Key>${key}</Key></Contents>`).join("");
  const next = token ? `<NextContinuationToken>${token}</NextContinuationToken>` : "";
  return {
    body: `<ListBucketResult><IsTruncated>${isTruncated}</IsTruncated>${next}${contents}</ListBucketResult>`,
  };
}

test("a listing follows its token past an empty page, and fails if there is none to follow", async () => {
  const pages = { null: page(["a"], "second"), second: page([], "third"), third: page(["b"]) };
  let calls = 0;
  const bucket = await bucketAnswering(({ url }) => {
    const query = new URLSearchParams(url.split("?")[1]);
    if (++calls > 10) return { status: 403 };
    return query.get("prefix") ? page([], undefined, true) : pages[query.get("continuation-token")];
  });
  expect(await bucket.list("")).toEqual(["a", "b"]);
  await expect(bucket.list("endless/")).rejects.toThrow("failed to list");
});

test("every call to a store that never answers fails in seconds", async () => {
  const bucket = await bucketAnswering(() => new Promise(() => {}));
  const calls = [
    bucket.get("a", { offset: 0, length: 1 }),
    bucket.put("a", "x"),
    bucket.delete("a"),
  ];
  await Promise.all(calls.map((call) => expect(call).rejects.toThrow("no answer in 6 s")));
});

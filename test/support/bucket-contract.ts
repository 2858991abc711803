import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../../cli/project.ts";
import { startServer } from "../../cli/server.ts";
import { scratchFolder } from "./launch.ts";

/** The driver that these settings choose, running on workerd. */
export async function openBucket(variables) {
  const script = await bundle("test/support/bucket-worker.ts");
  const server = await startServer({ script, port: 0, dataDir: scratchFolder(), variables });
  onTestFinished(server.stop);
  async function call(method, key, { range, body } = {}) {
    const query = new URLSearchParams({ call: JSON.stringify({ key, range }) });
    const response = await fetch(`${server.url}/?${query}`, { method, body });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (response.status === 503) throw new Error(bytes.toString());
    return response.status === 404 ? undefined : bytes;
  }
  return {
    put: (key, body) => call("PUT", key, { body }),
    get: (key, range) => call("GET", key, { range }),
    delete: (key) => call("DELETE", key),
    list: async (prefix, after = "") => JSON.parse(await call("POST", prefix, { body: after })),
  };
}

/** What every driver must do. */
export function bucketContract(variablesOf) {
  test("gives back the bytes that were put, whole or by range, gzip left as it is", async () => {
    const bucket = await openBucket(variablesOf());
    const bytes = gzipSync(randomBytes(6_000_000));
    const key = "1/2027-01-02/a b+é%.otlp";
    await bucket.put(key, bytes);
    await bucket.put(key, bytes);
    expect((await bucket.get(key)).equals(bytes)).toBe(true);
    for (const [offset, length] of [
      [0, 1],
      [1000, 4096],
      [bytes.length - 7, 7],
    ]) {
      expect(await bucket.get(key, { offset, length })).toEqual(
        bytes.subarray(offset, offset + length),
      );
    }
  });

  test("tells a missing object from an empty one, and deletes only what is named", async () => {
    const bucket = await openBucket(variablesOf());
    await bucket.put("pack", Buffer.from("x"));
    await bucket.put("pack.json", Buffer.alloc(0));
    await bucket.delete("pack");
    await bucket.delete("pack");
    expect(await bucket.get("pack")).toBeUndefined();
    expect(await bucket.get("pack", { offset: 0, length: 1 })).toBeUndefined();
    expect(await bucket.get("pack.json")).toEqual(Buffer.alloc(0));
  });

  test("lists the keys with a prefix in order, after a given one", async () => {
    const bucket = await openBucket(variablesOf());
    const keys = ["list/1.a", "list/1.b", "list/1/é", "list/10.a"];
    for (const key of [...keys.toReversed(), "listless"]) await bucket.put(key, Buffer.from("x"));
    expect([await bucket.list("list/"), await bucket.list("list/", keys[1])]).toEqual([
      keys,
      keys.slice(2),
    ]);
  });

  test("gives what there is of a range that passes the end", async () => {
    const bucket = await openBucket(variablesOf());
    await bucket.put("short", Buffer.from("abc"));
    const from = async (offset) => String(await bucket.get("short", { offset, length: 5 }));
    expect([await from(1), await from(3), await from(10)]).toEqual(["bc", "", ""]);
  });
}

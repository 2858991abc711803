import { createHash } from "node:crypto";
import type { ByteRange } from "../model/stored-object.ts";
import { type Bucket, bucketFailed, listPage } from "./bucket.ts";

export class R2BindingBucket implements Bucket {
  constructor(private readonly binding: R2Bucket) {}

  async put(key: string, bytes: Uint8Array): Promise<void> {
    try {
      await this.binding.put(key, bytes, { md5: createHash("md5").update(bytes).digest("hex") });
    } catch (error) {
      throw bucketFailed("write", error);
    }
  }

  async get(key: string, range?: ByteRange): Promise<Buffer | undefined> {
    const read = async (): Promise<Buffer | undefined> => {
      const object = await this.binding.get(key, range && { range });
      return object === null ? undefined : Buffer.from(await object.arrayBuffer());
    };
    try {
      return await read();
    } catch (error) {
      try {
        await this.binding.head(key);
      } catch {
        throw bucketFailed("read", error);
      }
      // The bucket answers, so a second failure is taken to mean that the object ends before the
      // range.
      return read().catch(() => Buffer.alloc(0));
    }
  }

  async list(prefix: string, after: string): Promise<string[]> {
    try {
      return await listPage(async (limit, cursor) => {
        const start = cursor ? { cursor } : after && { startAfter: after };
        const page = await this.binding.list({ prefix, limit, ...start });
        const keys = page.objects.map(({ key }) => key);
        return { keys, token: page.truncated ? page.cursor : undefined };
      });
    } catch (error) {
      throw bucketFailed("list", error);
    }
  }

  async delete(key: string): Promise<void> {
    try {
      await this.binding.delete(key);
    } catch (error) {
      throw bucketFailed("delete", error);
    }
  }
}

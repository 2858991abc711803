import { createHash } from "node:crypto";
import { type Bucket, type ByteRange, bucketFailed, listPage } from "./bucket.ts";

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
    try {
      const object = await this.binding.get(key, range && { range });
      return object === null ? undefined : Buffer.from(await object.arrayBuffer());
    } catch (error) {
      throw bucketFailed("read", error);
    }
  }

  async list(prefix: string, after: string): Promise<string[]> {
    try {
      return await listPage(after, async (startAfter, limit) => {
        const page = await this.binding.list({ prefix, limit, ...(startAfter && { startAfter }) });
        return [page.objects.map(({ key }) => key), page.truncated];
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

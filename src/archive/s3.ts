import { createHash } from "node:crypto";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  NoSuchKey,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { asBuffer } from "../otlp/wire.ts";
import type { S3Settings } from "../settings.ts";
import { type Bucket, type ByteRange, bucketFailed, listPage } from "./bucket.ts";

const TIMEOUT_MS = 60_000;

export class S3Bucket implements Bucket {
  private readonly client: S3Client;

  constructor(private readonly settings: S3Settings) {
    const { endpoint, region, accessKeyId, secretAccessKey } = settings;
    this.client = new S3Client({
      endpoint,
      region,
      credentials: { accessKeyId, secretAccessKey },
      forcePathStyle: endpoint !== undefined,
      // Several stores refuse the CRC32 that the SDK adds by default. All take Content-MD5.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      // Cloudflare's cache may alter a signed request.
      requestHandler: { cache: "no-store", requestTimeout: TIMEOUT_MS },
    });
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    const ContentMD5 = createHash("md5").update(bytes).digest("base64");
    try {
      await this.client.send(
        new PutObjectCommand({ ...this.object(key), Body: bytes, ContentMD5 }),
      );
    } catch (error) {
      throw bucketFailed("write", error);
    }
  }

  async get(key: string, range?: ByteRange): Promise<Buffer | undefined> {
    const Range = range && `bytes=${range.offset}-${range.offset + range.length - 1}`;
    try {
      const { Body } = await this.client.send(new GetObjectCommand({ ...this.object(key), Range }));
      return asBuffer((await Body?.transformToByteArray()) ?? new Uint8Array());
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw bucketFailed("read", error);
    }
  }

  async list(prefix: string, after: string): Promise<string[]> {
    const { Bucket, Key: root } = this.object("");
    try {
      return await listPage(after, async (start, MaxKeys) => {
        const StartAfter = start ? root + start : undefined;
        const { Contents = [], IsTruncated = false } = await this.client.send(
          new ListObjectsV2Command({ Bucket, Prefix: root + prefix, StartAfter, MaxKeys }),
        );
        return [Contents.map(({ Key = "" }) => Key.slice(root.length)), IsTruncated];
      });
    } catch (error) {
      throw bucketFailed("list", error);
    }
  }

  async delete(key: string): Promise<void> {
    try {
      await this.client.send(new DeleteObjectCommand(this.object(key)));
    } catch (error) {
      throw bucketFailed("delete", error);
    }
  }

  private object(key: string): { Bucket: string; Key: string } {
    const { bucket, prefix } = this.settings;
    return { Bucket: bucket, Key: prefix === "" ? key : `${prefix}/${key}` };
  }
}

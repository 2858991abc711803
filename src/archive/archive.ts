import { Fault } from "../fault.ts";
import { archiveUrlOf, type Env, R2_BINDING_URL, s3SettingsOf } from "../settings.ts";
import type { ObjectLocation } from "../store/objects.ts";
import type { Bucket, ByteRange } from "./bucket.ts";
import { R2BindingBucket } from "./r2.ts";

/** The buckets that objects are in. Each records its URL, so a new setting strands none. */
export class Archive {
  private readonly opened = new Map<string, Promise<Bucket>>();

  constructor(private readonly env: Env) {}

  /** Where new objects go. */
  get url(): string {
    return archiveUrlOf(this.env);
  }

  put({ archiveUrl, path }: ObjectLocation, bytes: Uint8Array): Promise<void> {
    return this.use(archiveUrl, (bucket) => bucket.put(path, bytes));
  }

  get({ archiveUrl, path }: ObjectLocation, range?: ByteRange): Promise<Buffer | undefined> {
    return this.use(archiveUrl, (bucket) => bucket.get(path, range));
  }

  /** Not for an empty object. Cloudflare's cache may alter a signed HEAD, so this reads a byte. */
  async has(location: ObjectLocation): Promise<boolean> {
    return (await this.get(location, { offset: 0, length: 1 })) !== undefined;
  }

  delete({ archiveUrl, path }: ObjectLocation): Promise<void> {
    return this.use(archiveUrl, (bucket) => bucket.delete(path));
  }

  list(archiveUrl: string, prefix: string, after: string): Promise<string[]> {
    return this.use(archiveUrl, (bucket) => bucket.list(prefix, after));
  }

  missing({ archiveUrl, path }: ObjectLocation): Fault {
    const advice =
      this.adviceOnMove(archiveUrl) ??
      "If the endpoint or the bucket behind this URL has changed, copy the earlier one's objects " +
        "into it. If the database was rolled back, restore the archive into an empty one.";
    return new Fault(
      "unavailable",
      `The archive object ${archiveUrl}/${path} is missing. ${advice}`,
    );
  }

  /** Undefined for the archive that is configured. */
  adviceOnMove(url: string): string | undefined {
    if (url === this.url) return undefined;
    return (
      `${url} was the archive before ${this.url}. Either keep it within reach of the current ` +
      `settings, or copy its objects to ${this.url} and POST {"from": "${url}"} to /api/v1/archive/relocate.`
    );
  }

  private async use<T>(url: string, action: (bucket: Bucket) => Promise<T>): Promise<T> {
    const bucket = this.opened.get(url) ?? this.connect(url);
    this.opened.set(url, bucket);
    try {
      return await action(await bucket);
    } catch (error) {
      const advice = error instanceof Fault && this.adviceOnMove(url);
      throw advice ? new Fault("unavailable", `${error.message} ${advice}`) : error;
    }
  }

  private async connect(url: string): Promise<Bucket> {
    if (url !== R2_BINDING_URL) {
      const settings = s3SettingsOf(url, this.env);
      // Only those who use the SDK pay for starting it.
      const { S3Bucket } = await import("./s3.ts");
      return new S3Bucket(settings);
    }
    if (this.env.ARCHIVE) return new R2BindingBucket(this.env.ARCHIVE);
    throw new Fault("unavailable", "The archive needs the R2 binding ARCHIVE, which is missing.");
  }
}

import { Fault } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import {
  archiveUrlOf,
  type Env,
  R2_BINDING_URL,
  refuseSetting,
  s3SettingsOf,
} from "../model/settings.ts";
import type { ByteRange, Damage, ObjectLocation } from "../model/stored-object.ts";
import type { Bucket } from "./bucket.ts";
import { R2BindingBucket } from "./r2.ts";

const ANSWER_SECONDS = 6;
/** A local server may reach its bucket over a home's uplink. */
const SLOWEST_BYTES_PER_SECOND = 256 * KiB;

const DAMAGE_TEXTS: Record<Damage["kind"], [problem: string, advice: string]> = {
  missing: [
    "is missing",
    "If the endpoint or the bucket behind this URL has changed, copy the earlier one's objects " +
      "into it. If the database was rolled back, restore the archive into an empty one.",
  ],
  damaged: [
    "is damaged",
    "Put a sound copy in its place, or delete the traces that cannot be read. Until then, no " +
      "deleted trace is cut out of it.",
  ],
  unrestored: [
    "was damaged when it was restored, so some traces lack their spans",
    "Put a sound copy in its place and restore again, or delete those traces. Until then, no " +
      "deleted trace is cut out of it.",
  ],
};

/**
 * Gives access to the buckets that hold objects. Each object's row records its bucket's URL, so the
 * object can still be found after the setting changes.
 */
export class Archive {
  private readonly opened = new Map<string, Promise<Bucket>>();

  constructor(private readonly env: Env) {}

  /** Where new objects go. */
  get url(): string {
    return archiveUrlOf(this.env) ?? refuseSetting("SPANLOFT_ARCHIVE_URL");
  }

  put({ archiveUrl, path }: ObjectLocation, bytes: Uint8Array): Promise<void> {
    return this.use(archiveUrl, bytes.length, (bucket, signal) => bucket.put(path, bytes, signal));
  }

  get(object: ObjectLocation & { size?: number }, range?: ByteRange): Promise<Buffer | undefined> {
    const bytes = range?.length ?? object.size ?? limits.fileBytes;
    return this.use(object.archiveUrl, bytes, (bucket, signal) =>
      bucket.get(object.path, range, signal),
    );
  }

  /**
   * Checks that an object exists by reading one byte, as Cloudflare's cache may alter a signed
   * HEAD.
   */
  async has(location: ObjectLocation): Promise<boolean> {
    return (await this.get(location, { offset: 0, length: 1 })) !== undefined;
  }

  delete({ archiveUrl, path }: ObjectLocation): Promise<void> {
    return this.use(archiveUrl, 0, (bucket, signal) => bucket.delete(path, signal));
  }

  list(archiveUrl: string, prefix: string, after: string): Promise<string[]> {
    return this.use(archiveUrl, MiB, (bucket, signal) => bucket.list(prefix, after, signal));
  }

  /** Says which object is missing or damaged, and what can be done about it. */
  explain({ archiveUrl, path }: ObjectLocation, { kind }: Damage): string {
    const [problem, advice] = DAMAGE_TEXTS[kind];
    return `The archive object ${archiveUrl}/${path} ${problem}. ${this.adviceOnMove(archiveUrl) ?? advice}`;
  }

  /**
   * Says what to do about an earlier archive. Gives undefined if `url` is the configured archive,
   * or if that setting is invalid.
   */
  adviceOnMove(url: string): string | undefined {
    if (url === (archiveUrlOf(this.env) ?? url)) return undefined;
    return (
      `${url} was the archive before ${this.url}. Either keep it within reach of the current ` +
      `settings, or copy its objects to ${this.url} and POST {"from": "${url}"} to /api/v1/archive/relocate.`
    );
  }

  /** `bytes` is about how much the call moves, which gives it more time. */
  private async use<T>(
    url: string,
    bytes: number,
    call: (bucket: Bucket, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const opening = this.opened.get(url) ?? this.connect(url);
    this.opened.set(url, opening);
    try {
      const bucket = await opening;
      const seconds = ANSWER_SECONDS + Math.floor(bytes / SLOWEST_BYTES_PER_SECOND);
      return await within(seconds, (signal) => call(bucket, signal));
    } catch (error) {
      const advice = error instanceof Fault && this.adviceOnMove(url);
      throw advice ? new Fault("unavailable", `${error.message} ${advice}`) : error;
    }
  }

  private async connect(url: string): Promise<Bucket> {
    if (url !== R2_BINDING_URL) {
      const settings = s3SettingsOf(url, this.env);
      // The AWS SDK is imported only here, so that a server on the R2 binding does not spend time
      // on it.
      const { S3Bucket } = await import("./s3.ts");
      return new S3Bucket(settings);
    }
    if (this.env.ARCHIVE) return new R2BindingBucket(this.env.ARCHIVE);
    throw new Fault("unavailable", "The archive needs the R2 binding ARCHIVE, which is missing.");
  }
}

/** The R2 binding takes no signal, so this also stops waiting by itself. */
function within<T>(seconds: number, call: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const timer = setTimeout(() => {
    reject(
      new Fault("unavailable", `The archive bucket gave no answer in ${seconds} s. Try again.`),
    );
    controller.abort();
  }, seconds * 1000);
  call(controller.signal).then(resolve, reject);
  return promise.finally(() => clearTimeout(timer));
}

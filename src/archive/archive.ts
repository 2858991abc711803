import { Fault } from "../fault.ts";
import { archiveUrlOf, type Env, R2_BINDING_URL, s3SettingsOf } from "../settings.ts";
import type { Bucket } from "./bucket.ts";
import { R2BindingBucket } from "./r2.ts";

/** The buckets that packs are in. Each pack records its URL, so a new setting strands none. */
export class Archive {
  private readonly opened = new Map<string, Promise<Bucket>>();

  constructor(private readonly env: Env) {}

  /** Where new packs go. */
  get url(): string {
    return archiveUrlOf(this.env);
  }

  open(url: string): Promise<Bucket> {
    const bucket = this.opened.get(url) ?? this.connect(url);
    this.opened.set(url, bucket);
    return bucket;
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

import { durationMs } from "./duration.ts";
import { Fault } from "./fault.ts";

export const VARIABLE_NAMES = [
  "SPANLOFT_ADMIN_KEY",
  "SPANLOFT_CORS_ORIGINS",
  "SPANLOFT_ARCHIVE_AFTER",
  "SPANLOFT_DELETE_AFTER",
  "SPANLOFT_DATABASE_LIMIT",
  "SPANLOFT_ARCHIVE_URL",
  "AWS_ENDPOINT_URL_S3",
  "AWS_REGION",
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
] as const;

export type Variables = Partial<Record<(typeof VARIABLE_NAMES)[number], string>>;

export interface Env extends Variables {
  DB: D1Database;
  ASSETS: Fetcher;
  ARCHIVE?: R2Bucket;
  RATE_LIMITER?: RateLimit;
  PUBLIC_RATE_LIMITER?: RateLimit;
  /** Set by the local launcher alone. As a boolean, no secret or text variable can stand for it. */
  SPANLOFT_ON_LOOPBACK?: boolean;
}

export interface S3Settings {
  bucket: string;
  prefix: string;
  endpoint: string | undefined;
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
}

export const R2_BINDING_URL = "r2://ARCHIVE";
export const D1_LIMIT_BYTES = 10e9;
const S3_URL = /^s3:\/\/([a-z0-9][a-z0-9._-]*)(?:\/(.*))?$/i;

// Each setting is read where it is needed, so that a bad archive setting cannot stop ingest.

/** A key pasted from a file often ends in a line break, which no header can carry. */
export function adminKeyOf(variables: Variables): string | undefined {
  return variables.SPANLOFT_ADMIN_KEY?.trim() || undefined;
}

/** As a browser spells them, whatever case or last slash they were typed with. */
export function corsOriginsOf(variables: Variables): string[] {
  const listed = variables.SPANLOFT_CORS_ORIGINS?.split(/[\s,]+/).filter(Boolean) ?? [];
  return listed.map((origin) => origin.toLowerCase().replace(/\/$/, ""));
}

export function archiveAfterOf(variables: Variables): string {
  const duration = variables.SPANLOFT_ARCHIVE_AFTER?.trim() || "7d";
  if (durationMs(duration) !== undefined) return duration;
  throw badSetting("SPANLOFT_ARCHIVE_AFTER must be a duration such as 90m, 12h or 7d.");
}

/** Infinite for "never". */
export function deleteAfterMsOf(variables: Variables): number {
  const duration = variables.SPANLOFT_DELETE_AFTER?.trim() || "never";
  const ms = duration === "never" ? Number.POSITIVE_INFINITY : durationMs(duration);
  if (ms !== undefined) return ms;
  throw badSetting("SPANLOFT_DELETE_AFTER must be a duration such as 12h or 90d, or never.");
}

/** Undefined for a bad setting, which must not stop ingest. `checkSettings` reports it. */
export function databaseLimitOf(variables: Variables): number | undefined {
  const [, amount, unit] =
    /^(\d+(?:\.\d+)?) ?([MG])B$/i.exec(
      variables.SPANLOFT_DATABASE_LIMIT?.trim() || `${D1_LIMIT_BYTES / 1e9}GB`,
    ) ?? [];
  return Math.round(Number(amount) * (unit?.toUpperCase() === "G" ? 1e9 : 1e6)) || undefined;
}

export function isArchiveUrl(url: string): boolean {
  return url === R2_BINDING_URL || S3_URL.test(url);
}

export function archiveUrlOf(variables: Variables): string {
  const url = variables.SPANLOFT_ARCHIVE_URL?.trim().replace(/\/+$/, "");
  if (!url) return R2_BINDING_URL;
  if (isArchiveUrl(url)) return url;
  throw badSetting("SPANLOFT_ARCHIVE_URL must have the form s3://bucket/prefix.");
}

export function s3SettingsOf(url: string, variables: Variables): S3Settings {
  const required = (name: keyof Variables): string => {
    const value = variables[name]?.trim();
    if (!value) throw badSetting(`${name} must be set to reach the archive at ${url}.`);
    return value;
  };
  const [, bucket = "", prefix = ""] = S3_URL.exec(url) ?? [];
  const endpoint = variables.AWS_ENDPOINT_URL_S3?.trim() || undefined;
  if (endpoint !== undefined && !/^https?:\/\/[^\s/]+\S*$/.test(endpoint)) {
    throw badSetting("AWS_ENDPOINT_URL_S3 must be a URL that starts with https:// or http://.");
  }
  return {
    bucket,
    prefix,
    endpoint,
    // AWS needs the bucket's own region. R2 and MinIO take this one by default.
    region: endpoint ? variables.AWS_REGION?.trim() || "us-east-1" : required("AWS_REGION"),
    accessKeyId: required("AWS_ACCESS_KEY_ID"),
    secretAccessKey: required("AWS_SECRET_ACCESS_KEY"),
  };
}

/** Throws for the first setting that could not work. */
export function checkSettings(variables: Variables): void {
  archiveAfterOf(variables);
  deleteAfterMsOf(variables);
  if (!corsOriginsOf(variables).every((origin) => /^https?:\/\/[^/*]+$/.test(origin))) {
    throw badSetting("SPANLOFT_CORS_ORIGINS must list origins such as https://app.example.com.");
  }
  if (databaseLimitOf(variables) === undefined) {
    throw badSetting("SPANLOFT_DATABASE_LIMIT must be a size such as 500MB or 10GB.");
  }
  const url = archiveUrlOf(variables);
  if (url !== R2_BINDING_URL) s3SettingsOf(url, variables);
}

function badSetting(message: string): Fault {
  return new Fault("unavailable", message);
}

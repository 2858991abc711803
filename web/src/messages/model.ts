export type Part =
  | { kind: "text" | "reasoning"; text: string }
  | { kind: "call" | "result"; name?: string; id?: string; value: unknown; failed?: boolean }
  /** A data URI, an attachment's URI, or a remote address, which is never loaded. */
  | { kind: "media"; uri: string }
  | { kind: "data"; value: unknown };

export type Side = "user" | "assistant";

export interface Message {
  role: string;
  parts: Part[];
}

export function firstText(...values: unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === "string" && value !== "");
}

export function listOf(value: unknown): unknown[] {
  return value === undefined || value === null ? [] : [value].flat();
}

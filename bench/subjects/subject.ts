import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Meter } from "../metered.ts";
import type { JsonSpan } from "../workloads/recorder.ts";
import type { Http } from "./http.ts";

/** One request, and how many things its answer holds. Subjects must agree on that. */
export interface Operation {
  send(index: number): Promise<Buffer>;
  count(answer: string): number;
}

/** A running server on an empty database. */
export interface Subject {
  http: Http;
  /** Waits until the span can be read, for a server that answers before it stores. */
  untilReadable?(span: JsonSpan, pollMs: number): Promise<void>;
  takesJson: boolean;
  countSpans(): Promise<number>;
  databaseBytes(): Promise<number>;
  /** By name, for a store of agent traces, of which these are some. */
  operations(traceIds: string[]): Promise<Record<string, Operation>>;
  /** Archives the backlog, or as much of it as shows the rate. */
  archive?(): Promise<{ spans: number; ms: number }>;
  meter?(): Promise<Meter>;
  stop(): Promise<void>;
}

export type Launcher = (folder: string) => Promise<Subject>;

export async function withSubject<S extends Pick<Subject, "stop">, T>(
  launch: (folder: string) => Promise<S>,
  use: (subject: S, folder: string) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "spanloft-bench-"));
  try {
    const subject = await launch(folder);
    return await use(subject, folder).finally(() => subject.stop());
  } finally {
    rmSync(folder, { recursive: true });
  }
}

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundle } from "../cli/project.ts";
import { startServer } from "../cli/server.ts";
import type { Meter } from "./metered.ts";

export interface Subject {
  /** POSTs the body, or GETs without one. Throws unless the answer is 200. */
  call(path: string, body?: Uint8Array | object, headers?: Record<string, string>): Promise<string>;
  meter(): Promise<Meter>;
}

/** Runs a metered Worker on an empty database, as `npm start` would, for the time of `use`. */
export async function withSubject<T>(
  entry: string,
  use: (subject: Subject) => Promise<T>,
): Promise<T> {
  const dataDir = mkdtempSync(join(tmpdir(), "spanloft-bench-"));
  const server = await startServer({
    script: await bundle(entry),
    port: 0,
    dataDir,
    variables: {},
  });
  const call: Subject["call"] = async (path, body, headers = {}) => {
    const response = await fetch(server.url + path, {
      method: body ? "POST" : "GET",
      body: body instanceof Uint8Array ? body : JSON.stringify(body),
      headers,
    });
    const text = await response.text();
    if (response.status !== 200) throw new Error(`${path} answered ${response.status}: ${text}`);
    return text;
  };
  try {
    return await use({ call, meter: async () => JSON.parse(await call("/meter")) });
  } finally {
    await server.stop();
    rmSync(dataDir, { recursive: true });
  }
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

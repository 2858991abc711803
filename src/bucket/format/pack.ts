import { gzipSync } from "node:zlib";
import { MiB } from "../../model/limits.ts";
import { chunksWithin } from "../../model/lists.ts";
import type { ContentRef, SpanRef } from "../../model/span.ts";
import type { ByteRange, Damage } from "../../model/stored-object.ts";
import type { StoredTrace } from "../../model/trace.ts";
import { checkGzip, decompress, decompressIfSound, gzipMembers } from "../../otlp/compression.ts";
import { decodeSpans } from "../../otlp/decode.ts";
import { encodeSpans, totalLength } from "../../otlp/encode.ts";

// The pack format, which docs/archive-format.md specifies.

/** A reader inflates a whole range at once, so a large trace gets several. */
const RANGE_RAW_BYTES = 4 * MiB;

/** What a pack takes of one trace: its next revisions, and the spans that win in them. */
export interface PackInput {
  trace: StoredTrace;
  /** Data is undefined where its rows were not there. */
  contents: (ContentRef & { data: Buffer | undefined })[];
  winners: SpanRef[];
}

export interface PackEntry extends PackInput {
  ranges: (ByteRange & { through: number })[];
}

export interface Pack {
  bytes: Uint8Array;
  entries: PackEntry[];
  /**
   * Traces that were left out, because their missing or damaged content would spoil the whole pack.
   */
  unreadable: StoredTrace[];
}

export function packFamily(experimentId: number, nowMs: number): string {
  const date = new Date(nowMs).toISOString().slice(0, 10);
  return `${experimentId}/${date}/${crypto.randomUUID()}`;
}

export function buildPack(inputs: PackInput[]): Pack {
  const pack: Omit<Pack, "bytes"> = { entries: [], unreadable: [] };
  const members: Buffer[][] = [];
  let offset = 0;
  for (const input of inputs) {
    const own = rangesOf(input);
    if (own === undefined) {
      pack.unreadable.push(input.trace);
      continue;
    }
    const ranges = own.map(([bytes, through]) => {
      const length = totalLength(bytes);
      members.push(bytes);
      offset += length;
      return { offset: offset - length, length, through };
    });
    pack.entries.push({ ...input, ranges });
  }
  const all = members.flat();
  return { ...pack, bytes: all.length === 1 ? (all[0] as Buffer) : Buffer.concat(all) };
}

function rangesOf({
  trace,
  contents,
  winners,
}: PackInput): [members: Buffer[], through: number][] | undefined {
  const isWhole = contents.every(
    ({ revision, data }, index) =>
      data !== undefined && revision === Math.max(trace.archivedRevision, 0) + 1 + index,
  );
  if (!isWhole || (contents.length === 0 && trace.revision > 0)) return undefined;
  const winnersByRevision = Map.groupBy(winners, (span) => span.revision);
  try {
    const ranges = [...chunksWithin(contents, RANGE_RAW_BYTES, (content) => content.rawSize)]
      .map((run): [Buffer[], number] => [
        run.flatMap((content) => membersOf(content, winnersByRevision.get(content.revision) ?? [])),
        run.at(-1)?.revision as number,
      ])
      .filter(([members]) => members.length > 0);
    // Edits and deletions find a trace's manifests through its ranges. So a trace without spans
    // gets a range too, which holds an empty gzip member.
    return ranges.length > 0 ? ranges : [[[gzipSync("")], contents.at(-1)?.revision ?? 0]];
  } catch {
    return undefined;
  }
}

function membersOf(content: PackInput["contents"][number], winners: SpanRef[]): Buffer[] {
  if (winners.length === 0) return [];
  const stored = content.data as Buffer;
  const allWin = winners.length === content.spanCount;
  if (allWin && content.codec === "gzip") {
    checkGzip(stored, content.rawSize);
    return [stored];
  }
  const data = decompress(content.codec, stored);
  if (allWin) return gzipMembers([data]);
  const ids = new Set(winners.map((span) => span.spanId));
  return gzipMembers(encodeSpans([...decodeSpans(data)].filter((span) => ids.has(span.spanId))));
}

/** Gives the `TracesData` in a range of these bytes, or undefined if it is cut short or corrupt. */
export function inflateRange(
  bytes: Buffer | undefined,
  { offset, length }: ByteRange,
): Buffer | undefined {
  const members = bytes?.subarray(offset, offset + length);
  return members?.length === length ? decompressIfSound("gzip", members) : undefined;
}

/** A gzip member that holds nothing is its header, an empty block and its trailer. */
const EMPTY_MEMBER_BYTES = 20;

/**
 * Whether a range holds spans that a restore could not index. It then stands for no revision, as the
 * range of a trace without spans does, but is not empty.
 */
export function awaitsRestore(
  { first, last, length }: ByteRange & { first: number; last: number },
  damage: Damage | null,
): boolean {
  return damage?.kind === "unrestored" && first > last && length > EMPTY_MEMBER_BYTES;
}

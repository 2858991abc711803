import { runsWithin } from "../group.ts";
import { MiB } from "../limits.ts";
import { decodeSpans } from "../otlp/decode.ts";
import { encodeSpans, totalLength } from "../otlp/encode.ts";
import { decompress, gzipMembers } from "../store/compression.ts";
import type { ContentRef } from "../store/contents.ts";
import type { SpanRef } from "../store/snapshot.ts";
import type { StoredTrace } from "../store/traces.ts";

// The pack format, which docs/archive.md specifies.

export const PACK_EXTENSION = ".otlp";
export const MANIFEST_EXTENSION = ".json";

/** A reader inflates a whole range at once, so a large trace gets several. */
const RANGE_RAW_BYTES = 4 * MiB;

/** What a pack takes of one trace: some consecutive revisions, and the spans that win in them. */
export interface PackInput {
  trace: StoredTrace;
  contents: (ContentRef & { data: Buffer })[];
  winners: SpanRef[];
}

export interface PackEntry extends PackInput {
  ranges: { offset: number; length: number; through: number }[];
}

export interface Pack {
  bytes: Uint8Array;
  entries: PackEntry[];
}

export function packPath(experimentId: number, nowMs: number): string {
  const date = new Date(nowMs).toISOString().slice(0, 10);
  // Random, so that neither a retry nor a restored database ever writes to a key twice.
  return `${experimentId}/${date}/${crypto.randomUUID()}`;
}

export function buildPack(inputs: PackInput[]): Pack {
  const members: Buffer[] = [];
  let offset = 0;
  const entries = inputs.map((input) => {
    const winnersByRevision = Map.groupBy(input.winners, (span) => span.revision);
    const ranges: PackEntry["ranges"] = [];
    for (const run of runsWithin(input.contents, RANGE_RAW_BYTES, (content) => content.rawSize)) {
      const own = run.flatMap((content) =>
        membersOf(content, winnersByRevision.get(content.revision) ?? []),
      );
      const length = totalLength(own);
      if (length > 0) ranges.push({ offset, length, through: run.at(-1)?.revision as number });
      for (const member of own) members.push(member);
      offset += length;
    }
    return { ...input, ranges };
  });
  return { bytes: members.length === 1 ? (members[0] as Buffer) : Buffer.concat(members), entries };
}

function membersOf(content: PackInput["contents"][number], winners: SpanRef[]): Buffer[] {
  if (winners.length === 0) return [];
  const allWin = winners.length === content.spanCount;
  if (allWin && content.codec === "gzip") return [content.data];
  const data = decompress(content.codec, content.data);
  if (allWin) return gzipMembers([data]);
  const ids = new Set(winners.map((span) => span.spanId));
  return gzipMembers(encodeSpans([...decodeSpans(data)].filter((span) => ids.has(span.spanId))));
}

import { constants, gunzipSync, type InflateRaw, inflateRawSync } from "node:zlib";

// A gzip file is one or more members end to end: https://www.rfc-editor.org/rfc/rfc1952#section-2

const MAGIC = Buffer.from("1f8b08", "hex");
const HEADER_BYTES = 10;
const TRAILER_BYTES = 8;
const FLAGS = { checksum: 2, extra: 4, name: 8, comment: 16 };

/** An unbroken run of decompressed content. If damage ended the run, `problem` describes it. */
interface Unzipped {
  content: Buffer;
  problem?: string;
}

/** What zlib's functions give when asked for `info`. */
interface Inflated {
  buffer: Buffer;
  engine: InflateRaw;
}

export function isGzip(bytes: Buffer): boolean {
  return bytes.subarray(0, MAGIC.length).equals(MAGIC);
}

/** Decompresses a gzip file. If it is damaged, this yields the runs that can still be read. */
export function* unzip(bytes: Buffer): Generator<Unzipped> {
  const whole = unzipSound(bytes);
  if (whole) return yield { content: whole };
  // A line or a message may continue in the next member, so members are joined until a damaged one.
  let run: Buffer[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = nextMember(bytes, start);
    const { content, problem } = unzipMember(bytes.subarray(start, end));
    run.push(content);
    if (problem || end === bytes.length) {
      yield {
        content: Buffer.concat(run),
        problem: problem && `The gzip at byte ${start} ${problem}.`,
      };
      run = [];
    }
    start = end;
  }
}

/** Decompresses the bytes, or returns undefined if any part of them is not valid gzip. */
function unzipSound(bytes: Buffer): Buffer | undefined {
  try {
    const { buffer, engine } = gunzipSync(bytes, { info: true }) as unknown as Inflated;
    // zlib treats a zero byte after a member as padding and stops there, so check that only zeros
    // follow.
    return bytes.subarray(engine.bytesWritten).some((byte) => byte !== 0) ? undefined : buffer;
  } catch {
    return undefined;
  }
}

function unzipMember(bytes: Buffer): Unzipped {
  const sound = unzipSound(bytes);
  if (sound) return { content: sound };
  try {
    const start = headerLength(bytes);
    const options = { info: true, finishFlush: constants.Z_SYNC_FLUSH };
    const { buffer, engine } = inflateRawSync(
      bytes.subarray(start),
      options,
    ) as unknown as Inflated;
    const end = start + engine.bytesWritten + TRAILER_BYTES;
    if (end > bytes.length) return { content: buffer, problem: "is cut short" };
    return { content: gunzipSync(bytes.subarray(0, end)), problem: "is followed by other data" };
  } catch (error) {
    // Damage changes text long before zlib notices it, so nothing of this member can be trusted.
    return { content: Buffer.alloc(0), problem: `cannot be read: ${(error as Error).message}` };
  }
}

function headerLength(member: Buffer): number {
  const flags = member[3] ?? 0;
  let length = HEADER_BYTES;
  if (flags & FLAGS.extra) length += 2 + member.readUInt16LE(length);
  for (const flag of [FLAGS.name, FLAGS.comment]) {
    if (flags & flag) length = member.indexOf(0, length) + 1 || member.length;
  }
  return flags & FLAGS.checksum ? length + 2 : length;
}

/**
 * Finds where the next gzip member starts, or returns the length of the bytes. The magic number
 * occurs by chance about every 16 MB, so two more bytes of the header are checked.
 */
function nextMember(bytes: Buffer, start: number): number {
  for (let at = start; ; ) {
    at = bytes.indexOf(MAGIC, at + 1);
    if (at < 0) return bytes.length;
    const [flags = 0, level = 0] = [bytes[at + 3], bytes[at + 8]];
    if (flags < 32 && [0, 2, 4].includes(level)) return at;
  }
}

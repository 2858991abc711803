import { Fault } from "../../../src/model/fault.ts";
import { decodeSpans } from "../../../src/otlp/decode.ts";
import type { Transcoded } from "../../../src/otlp/from-json.ts";
import { delimitedHeader } from "../../../src/otlp/wire.ts";
import { counted } from "../../terminal.ts";

/** What came of one part of a file. A part that is damaged may have both spans and a problem. */
export interface Piece {
  /** Where it is, such as "line 7", unless it is the whole file. */
  place?: string;
  /** A valid `TracesData`. */
  data?: Buffer;
  problem?: string;
}

/** Reads one request. If it is not valid, `salvage` gives the whole spans that are in it. */
export function readRequest(read: () => Transcoded, salvage: () => Buffer): Piece {
  try {
    const { data, foreignCount } = read();
    if (foreignCount === 0) return { data };
    return { data, problem: `Left out as not OTLP: ${counted(foreignCount, "element")} in it.` };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const data = salvage();
    let count = 0;
    for (const _ of decodeSpans(data, 0)) count++;
    const kept = count > 0 ? ` Kept from it: ${counted(count, "whole span")}.` : "";
    return { data, problem: error.message + kept };
  }
}

/** For a salvage, which leaves out what is bad. The request's problem has been noted already. */
export function unlessBad<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
  }
}

export function asField(number: number, body: Buffer): Buffer {
  return Buffer.concat([delimitedHeader(number, body.length), body]);
}

import { PbfWriter } from "pbf";
import { limits } from "../model/limits.ts";
import { decodeUtf8 } from "../model/text.ts";
import { openEnvelopes, withRejects } from "./envelopes.ts";
import { protobufFromJson } from "./from-json.ts";
import type { Message } from "./proto.ts";

export interface PartialSuccess {
  countName: string;
  count: number;
  message: string;
}

/** One of OTLP/HTTP's two encodings. The one that reads a request also writes its reply. */
export interface Encoding {
  name: string;
  contentType: string;
  maxBodyBytes: number;
  /** How many copies of a body are in memory at once while it is turned into protobuf. */
  copies: number;
  toProtobuf(body: Buffer, request: Message): Buffer;
  /** Writes the reply to a request that was accepted, in whole or in part. */
  success(partial?: PartialSuccess): Uint8Array | string;
  /** Writes the reply to a request that failed, which is a `google.rpc.Status`. */
  failure(code: number, message: string): Uint8Array | string;
}

export const protobuf: Encoding = {
  name: "protobuf",
  contentType: "application/x-protobuf",
  maxBodyBytes: limits.protobufBodyBytes,
  copies: 1,
  toProtobuf: (body, request) => withRejects(body, request, openEnvelopes(body, request)),
  success(partial) {
    const writer = new PbfWriter();
    if (partial) writer.writeBytesField(1, numberAndText(partial.count, partial.message));
    return writer.finish();
  },
  failure: numberAndText,
};

export const json: Encoding = {
  name: "JSON",
  contentType: "application/json",
  maxBodyBytes: limits.jsonBodyBytes,
  copies: 3,
  toProtobuf: (body, request) => protobufFromJson(decodeUtf8(body), request),
  success: (partial) =>
    JSON.stringify({
      partialSuccess: partial && {
        [partial.countName]: String(partial.count),
        errorMessage: partial.message,
      },
    }),
  failure: (code, message) => JSON.stringify({ code, message }),
};

export function encodingOf(contentType: string | undefined): Encoding | undefined {
  const mediaType = contentType?.split(";", 1)[0]?.trim().toLowerCase();
  return [protobuf, json].find((encoding) => encoding.contentType === mediaType);
}

/** A partial success and a failure both have a number in field 1 and a text in field 2. */
function numberAndText(number: number, text: string): Uint8Array {
  const writer = new PbfWriter();
  writer.writeVarintField(1, number);
  writer.writeStringField(2, text);
  return writer.finish();
}

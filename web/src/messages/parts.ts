import { type Fields, isFields, unwrapJson } from "../lib/json.ts";
import { firstText, listOf, type Part } from "./model.ts";

// The formats differ mostly in spelling, and senders mix them. So a part is known by its shape, not
// by the format that its span claims.

const CALLS =
  /^(?:(?:server_|mcp_|builtin_)?tool_(?:call|use)|function(?:_call)?|custom_tool_call)$/;
const RESULTS = /tool_(?:call_response|call_output|result|return)$|^function_call_output$/;
const REASONING = /^(?:reasoning|thinking)$/;
const TEXTS = /^(?:(?:input_|output_|summary_)?text|refusal)$/;
const MEDIA = /image|audio|^(?:(?:input_)?file|document|blob|uri|binary|media)$/;

export function typeOf(part: Fields): string {
  return (firstText(part.type, part.part_kind, part.kind) ?? "").replaceAll("-", "_");
}

export function toParts(content: unknown): Part[] {
  return listOf(content).flatMap((part): Part[] => {
    if (typeof part === "string") return part === "" ? [] : [{ kind: "text", text: part }];
    return (isFields(part) && knownParts(part)) || [{ kind: "data", value: part }];
  });
}

/** Undefined for an object that is no part of a message. */
export function knownParts(part: Fields): Part[] | undefined {
  const type = typeOf(part);
  // Gemini names a part's kind by its key, and OpenInference wraps it in one.
  const call = part.functionCall ?? part.function_call;
  const response = part.functionResponse ?? part.function_response;
  const file = part.inlineData ?? part.inline_data ?? part.fileData ?? part.file_data;
  if (isFields(call)) return [toCall(call)];
  if (isFields(response)) return [toResult(response)];
  if (isFields(file)) return toMedia(file);
  if (isFields(part.message_content)) return knownParts(part.message_content);

  if (CALLS.test(type)) return [toCall(part)];
  if (RESULTS.test(type)) return [toResult(part)];
  if (type === "retry_prompt") return [toResult({ ...part, is_error: true })];
  if (type.endsWith("_prompt")) return toParts(part.content);
  if (MEDIA.test(type)) return toMedia(part);
  const text = firstText(part.text, part.content, part.thinking, part.refusal);
  if (REASONING.test(type) || part.thought === true) {
    const summary = listOf(part.summary).map((each) => (isFields(each) ? each.text : each));
    return [{ kind: "reasoning", text: text ?? summary.join("\n\n") }];
  }
  return TEXTS.test(type) || (type === "" && typeof part.text === "string")
    ? toParts(text)
    : undefined;
}

export function toReasoning(text: unknown): Part[] {
  return typeof text === "string" && text !== "" ? [{ kind: "reasoning", text }] : [];
}

export function toCalls(calls: unknown): Part[] {
  return listOf(calls).map((call) =>
    isFields(call) ? toCall(call) : { kind: "data", value: call },
  );
}

function toCall(part: Fields): Part {
  const outer = isFields(part.tool_call) ? part.tool_call : part;
  const call = isFields(outer.function) ? { ...outer, ...outer.function } : outer;
  return {
    kind: "call",
    ...toolOf(call),
    value: unwrapJson(call.arguments ?? call.args ?? call.input),
  };
}

export function toResult(part: Fields): Part {
  const given = part.response ?? part.result ?? part.output ?? part.content;
  // Vercel says what kind of output it is, around the output.
  const isWrapped =
    isFields(given) && "value" in given && /^(error_)?(text|json)$/.test(typeOf(given));
  return {
    kind: "result",
    ...toolOf(part),
    value: unwrapJson(isWrapped ? given.value : given),
    failed: part.is_error === true || (isWrapped && typeOf(given).startsWith("error")),
  };
}

function toolOf(part: Fields): { name?: string; id?: string } {
  return {
    name: firstText(part.name, part.toolName, part.tool_name),
    id: firstText(part.call_id, part.tool_call_id, part.toolCallId, part.tool_use_id, part.id),
  };
}

function toMedia(part: Fields): Part[] | undefined {
  const holders = [part.image_url, part.source, part.input_audio, part.file, part.image];
  const source: Fields = { ...part, ...holders.find(isFields) };
  const { url, uri, fileUri, file_uri, image_url, image, data, file_data, content, result } =
    source;
  const found = firstText(
    url,
    uri,
    fileUri,
    file_uri,
    image_url,
    image,
    data,
    file_data,
    content,
    result,
  );
  if (found === undefined || source.type === "text") return undefined;
  if (/^[a-z][\w+.-]{0,30}:/i.test(found)) return [{ kind: "media", uri: found }];
  const { mime_type, mimeType, media_type, mediaType, format } = source;
  const guess = typeof format === "string" ? `audio/${format}` : "image/png";
  const type = firstText(mime_type, mimeType, media_type, mediaType) ?? guess;
  // Google's Python client writes bytes in the URL alphabet.
  const base64 = found.replaceAll("-", "+").replaceAll("_", "/");
  return [{ kind: "media", uri: `data:${type};base64,${base64}` }];
}

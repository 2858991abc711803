// The one form in which the rest of the code sees a chat, whichever format it was sent in.

export type Part = (
  | { kind: "text" | "reasoning"; text: string }
  /** `value` is a call's arguments or a tool's result as it was sent, which may be JSON text. */
  | { kind: "call" | "result"; name?: string; id?: string; value: unknown; failed?: boolean }
  /** `uri` is a data URI, an attachment's URI or a remote address. */
  | { kind: "media"; uri: string }
  /** A part of no known kind, kept as it was sent. */
  | { kind: "data"; value: unknown }
) & {
  /** The part as it was sent, where the other fields leave out something that an export needs. */
  source?: unknown;
};

/** A request is the user's side of a call, and a response is the assistant's. */
export type Side = "user" | "assistant";

export interface Message {
  role: string;
  parts: Part[];
}

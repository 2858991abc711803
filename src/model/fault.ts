export type FaultKind =
  | "invalid"
  | "unauthenticated"
  | "forbidden"
  | "notFound"
  | "noRoute"
  | "outOfScope"
  | "wrongMethod"
  | "exists"
  | "tooLarge"
  | "tooFast"
  | "unsupportedMedia"
  | "lost"
  | "unavailable";

/** A failure whose message is safe to show and to log: it holds no span content and no key. */
export class Fault extends Error {
  constructor(
    readonly kind: FaultKind,
    message: string,
  ) {
    super(message);
  }
}

/** Whether a trace cannot be read for a reason of its own, which no retry mends. */
export function isUnreadable(error: unknown): error is Fault {
  return error instanceof Fault && (error.kind === "lost" || error.kind === "tooLarge");
}

/** Describes any error for the log. Foreign messages stay out, as they may quote span content. */
export function describeForLog(error: unknown): string {
  if (error instanceof Fault) return error.message;
  if (!(error instanceof Error)) return "A value that is not an error was thrown.";
  const frames = error.stack?.slice(String(error).length) ?? "";
  return error.name + frames;
}

import { RE2JS } from "re2js";
import { wildcards } from "../search/patterns.ts";
import { figureShapes, MAX_FIGURE_CHARS } from "./figures.ts";

/** A list of headers or variables often has `{"name": "password", "value": "…"}` for a member. */
export const PAIR_NAME = /^(?:name|key)$/i;
export const PAIR_VALUE = /^values?$/i;
/** In a command's list of arguments, this names the next one. */
export const OPTION = /^--[\w-]+$/;

const ONE_WORD = /^\S{1,250}$/;
/** Most conventions end keys in these, so a rule for `name` must not take `service.name`. */
const COMMON_LAST_PART = /^(?:name|id|type|kind|model|value|version)$/;
/** What makes a tag's key into an attribute's, or a name into a command's option. */
const PREFIX = /^(?:mlflow\.traceTag\.|--?)/;
const LIST_INDEX = /(?:\.\d{1,6}|\[\d{0,6}\])$/;

/** The keys whose values a policy removes. */
export class KeyRules {
  /** Finds each place where a text may name one of them. Undefined if there are none. */
  readonly mentions: RegExp | undefined;
  private readonly matches: (key: string) => boolean;
  private readonly isNamedInFull: (key: string) => boolean;

  constructor(names: string[]) {
    this.matches = wildcards(names);
    this.isNamedInFull = wildcards(names.filter((name) => !name.includes("*")));
    const pieces = names.map((name) =>
      name.split("*").reduce((longest, piece) => (piece.length > longest.length ? piece : longest)),
    );
    const sources = pieces.map((piece) => RE2JS.quote(piece) || String.raw`[\p{L}\p{N}]`);
    // The longest comes first, so that `api key id` is not taken for `api key`.
    sources.sort((a, b) => b.length - a.length);
    this.mentions = names.length > 0 ? new RegExp(sources.join("|"), "giu") : undefined;
  }

  /** Instrumentation flattens objects and lists into keys such as `db.password.0`. */
  isSecret(key: string): boolean {
    if (this.mentions === undefined || key.search(this.mentions) < 0) return false;
    const path = key.replace(PREFIX, "").replace(LIST_INDEX, "");
    const last = path.slice(path.lastIndexOf(".") + 1);
    return (
      this.matches(key) ||
      this.matches(path) ||
      (!COMMON_LAST_PART.test(last) && this.matches(last))
    );
  }

  /** Whether a string that stands as a value is the name of a secret beside it. */
  isLabel(text: string): boolean {
    return ONE_WORD.test(text) && this.isSecret(text);
  }

  /** Whether a value, given as JSON, is a count, cost, ID or time that no rule was meant for. */
  spares(key: string, json: string): boolean {
    return (
      json.length <= MAX_FIGURE_CHARS &&
      figureShapes(key, this.isSecret(key)).some((shape) => shape.test(json)) &&
      !this.isNamedInFull(key)
    );
  }
}

import { JsonTokens, NOT_JSON, type Token } from "./json-tokens.ts";
import { OPTION, PAIR_NAME, PAIR_VALUE } from "./key-rules.ts";
import { matchAt, REDACTED } from "./marker.ts";
import type { RedactionRules } from "./rules.ts";
import { Splicer } from "./splicer.ts";

const REDACTED_JSON = JSON.stringify(REDACTED);

/** Matches at the first item of a list within a list, where `[["password", "…"]]` has a name. */
const STARTS_PAIR = /(?<=(?:\[|\],)\s{0,80}\[\s{0,80})/y;

/**
 * Replaces secrets one token at a time, so that the result is still JSON, and everything else stays
 * exactly as it was written, even repeated keys. Returns undefined if the text is not JSON, JSON
 * lines, or a cut-off start of either.
 */
export function redactJson(
  text: string,
  rules: RedactionRules,
  redactString: (text: string, isCut: boolean) => string,
): string | undefined {
  const { keys } = rules;
  const tokens = new JsonTokens(text);
  const splicer = new Splicer(text);
  const across = rules.secretsAcrossJson(text);
  /** The key whose value comes next. */
  let key = "";
  /** A string that names the item after it, as `--password` does in a list of arguments. */
  let label = "";
  /**
   * Inside `{"name": "password", …}`, this is the object's depth, so that its `value` is removed.
   */
  let pairDepth = -1;

  const redactToken = (token: Token): void => {
    const { start, isCut } = tokens;
    if (token === "literal") {
      const literal = text.slice(start, tokens.end);
      if (rules.isSecretNumber(literal, isCut) && !keys.spares(key, literal)) {
        splicer.replace(start, tokens.end, REDACTED_JSON);
      }
      return;
    }
    const said = tokens.string();
    const redacted = redactString(said, isCut);
    if (redacted !== said && !keys.spares(key, said)) {
      const json = JSON.stringify(redacted);
      splicer.replace(start, tokens.stringEnd, isCut ? json.slice(0, -1) : json);
    }
    if (token === "key") key = said;
    else if (!keys.isLabel(said)) return;
    else if (PAIR_NAME.test(key)) pairDepth = tokens.depth;
    else if (OPTION.test(said) || matchAt(STARTS_PAIR, text, start)) label = said;
  };

  const isSecretValue = (token: Token): boolean => {
    const depth = token === "open" ? tokens.depth - 1 : tokens.depth;
    if (label !== "" || (key !== "" && keys.isSecret(key))) return true;
    if (depth === pairDepth && PAIR_VALUE.test(key)) return true;
    return token !== "open" && across?.subarray(tokens.start, tokens.end).includes(1) === true;
  };

  try {
    for (let token = tokens.next(); token; token = tokens.next()) {
      if (token === "key" || token === "close") {
        // A key where a value belongs, as in `"password": "a": "b"`, is some other format.
        if (key !== "" && token === "key") return undefined;
        key = label = "";
        if (tokens.depth < pairDepth) pairDepth = -1;
        if (token === "key") redactToken(token);
        continue;
      }
      if (isSecretValue(token)) {
        const { start } = tokens;
        tokens.skipValue(token);
        if (!keys.spares(key, text.slice(start, tokens.end))) {
          splicer.replace(start, tokens.end, REDACTED_JSON);
        }
        label = "";
      } else if (token !== "open") redactToken(token);
      key = "";
    }
  } catch (error) {
    if (error === NOT_JSON) return undefined;
    throw error;
  }
  return splicer.finish();
}

import { JsonTokens, NOT_JSON, type Token } from "./json-tokens.ts";
import { type KeyRules, OPTION, PAIR_NAME, PAIR_VALUE } from "./key-rules.ts";
import { matchAt, REDACTED } from "./marker.ts";
import type { RedactionRules } from "./rules.ts";
import { Splicer } from "./splicer.ts";

const REDACTED_JSON = JSON.stringify(REDACTED);

/** Matches at the first item of a list within a list, where `[["password", "…"]]` has a name. */
const STARTS_PAIR = /(?<=(?:\[|\],)\s{0,80}\[\s{0,80})/y;
/** JSON without a match has no key that ends in `value`, even with some of its letters escaped. */
const MAY_HAVE_PAIR = /values?"\s*:|\\u00[4-7]/i;
/** JSON with more possible halves of pairs open at once is searched as text, to bound memory. */
const MAX_HALVES = 10_000;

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
  let paired: Set<number>;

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
    else if (keys.isLabel(said) && (OPTION.test(said) || matchAt(STARTS_PAIR, text, start)))
      label = said;
  };

  const isSecretValue = (token: Token): boolean => {
    if (label !== "" || (key !== "" && keys.isSecret(key)) || paired.has(tokens.start)) return true;
    return token !== "open" && across?.subarray(tokens.start, tokens.end).includes(1) === true;
  };

  try {
    paired = pairedValues(text, keys);
    for (let token = tokens.next(); token; token = tokens.next()) {
      if (token === "key" || token === "close") {
        // A key where a value belongs, as in `"password": "a": "b"`, is some other format.
        if (key !== "" && token === "key") return undefined;
        key = label = "";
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

/**
 * Finds where the value starts in each pair such as `{"value": "…", "name": "password"}`. That takes
 * a reading of its own, since the name may come last.
 */
function pairedValues(text: string, keys: KeyRules): Set<number> {
  const starts = new Set<number>();
  if (!MAY_HAVE_PAIR.test(text)) return starts;
  const tokens = new JsonTokens(text);
  /** The members of the open objects that may be half of a pair, innermost last. */
  const halves: { key: string; name: string; start: number; depth: number }[] = [];
  const closeObject = (): void => {
    const depth = halves.at(-1)?.depth;
    const members = halves.splice(halves.findLastIndex((half) => half.depth !== depth) + 1);
    const isPaired = keys.pairedIn(members.map(({ key, name }) => [key, name]));
    for (const { key, start } of members) if (isPaired(key)) starts.add(start);
  };
  for (let token = tokens.next(); token; token = tokens.next()) {
    if (halves.length > MAX_HALVES) throw NOT_JSON;
    if (token === "key") {
      const [key, depth] = [tokens.string(), tokens.depth];
      const name = tokens.next() === "string" && PAIR_NAME.test(key) ? tokens.string() : "";
      if (keys.isLabel(name) || PAIR_VALUE.test(key))
        halves.push({ key, name, start: tokens.start, depth });
    } else if (tokens.depth < (halves.at(-1)?.depth ?? 0)) closeObject();
  }
  while (halves.length > 0) closeObject();
  return starts;
}

import { TAIL_CHARS } from "./cut-text.ts";
import { matchAt, matchesOf } from "./marker.ts";
import type { PatternRule } from "./patterns.ts";

// The built-in rules for API keys and email addresses. These are JavaScript expressions, which can
// backtrack, so each may start only at the beginning of a run of its characters. That keeps the
// time linear. A run is written `x{20}x*`, because for `x{20,}` V8 keeps a stack entry for each
// character.

const WORD_START = String.raw`\b(?<!-)`;
const VENDOR = "(?:[spr]k|gsk|xai|hf|slk|gh[pousr]|github_pat|glpat|xox[a-z]|pplx|r8)[-_]";
const BEARER = String.raw`bearer\s{1,80}`;
const TOKEN = String.raw`[\w.~+/=-]`;
const PEM_HEADER = "-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----";

const API_KEY = new RegExp(
  `${WORD_START}(?:${[
    String.raw`${VENDOR}[\w-]{20}[\w-]*`,
    String.raw`AKIA[A-Z\d]{16}`,
    String.raw`AIza[\w-]{35}`,
    String.raw`ya29\.[\w.-]{20}[\w.-]*`,
    String.raw`eyJ[\w-]{10}[\w-]*\.[\w.-]{10}[\w.-]*`,
    `${BEARER}${TOKEN}{16}${TOKEN}*`,
  ].join("|")})|${PEM_HEADER}[^]*?(?:-----END [A-Z0-9 ]{0,40}-----|$)`,
  "gi",
);
/** These start at the character before the secret, which is much quicker to search for. */
const findAfterPunctuation = matchesOf(
  // A key that is joined to a short name, as in `key_sk-…`. It must have a capital and a digit,
  // since names such as `orders_pk_customer_id_and_date` have the same form.
  new RegExp(
    String.raw`[_-](?=${VENDOR}|AIza|eyJ|A[KS]IA)(?<=${WORD_START}[\w-]{1,40})(?=[\w-]{0,40}[A-Z])(?=[\w-]{0,40}\d)[\w-]{20}[\w.-]*`,
    "g",
  ),
  // The password in `scheme://user:password@host`, but not a port that a query follows.
  /:(?<=:\/\/[^\s:/?#"[]{0,100}:)(?!\d{1,5}[?#&,;)'\\])[^\s/"<>]{1,500}(?=@)/g,
);
/** This key must be all in one case, since `AsiaPacificSoutheast` would otherwise match. */
const TEMPORARY_AWS_KEY = /\b(?:ASIA[A-Z\d]{16}|asia(?=[a-z]{0,15}\d)[a-z\d]{16}\b)/g;
const findKeys = matchesOf(API_KEY, TEMPORARY_AWS_KEY);
/** Matches a private key that is written as a JSON list, with a string for each line. */
const PEM_LINES = new RegExp(String.raw`${PEM_HEADER}(?:\\[rn]){0,2}",\s*"[^\]{}]*`, "gi");

const CUT_KEY = new RegExp(
  String.raw`${WORD_START}(?:${VENDOR}|AKIA|ASIA(?=[A-Z]*\d)|AIza|ya29\.|${BEARER})(${TOKEN}{4,})$`,
  "gi",
);
/** Tells the start of a key from an ordinary name such as `hf_hub_download` or `pk_1042`. */
const LOOKS_RANDOM = /[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]|^[A-Z]{8}/;

const LOCAL = String.raw`(?:[\p{L}\p{M}\p{N}\ufffd._%+-]|(?<=[odOD])')`;
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]`;
const LABEL = String.raw`[\p{L}\p{M}\p{N}\ufffd-]`;
// The search finds the @ first, and looks back for the name. Chinese, Japanese and Thai put no
// space before an address, so after those scripts the name starts at its first Latin letter. An @
// after an escaped line break, as in `\n@app.route`, is code and not an address.
const AT = String.raw`[@＠](?<!\\[nrt].)(?<=((?<=${UNSPACED})[A-Za-z][\w.%+-]{2,255}|${LOCAL}{1,256}|"[\w .+-]{1,64}").)`;
const EMAIL = new RegExp(
  String.raw`${AT}(?:(?:${LABEL}{1,63}[.。]){1,8}(?:xn--[a-z\d-]{1,59}|[\p{L}\p{M}]{2,24})|\[[\d.]{7,15}\])`,
  "gu",
);
const CUT_EMAIL = new RegExp(String.raw`${AT}(?:\p{L}(?:${LABEL}|\.)*)?$`, "gu");
/** Tells the start of an address from an ordinary name such as `react@latest`. */
const HAS_DOT = /\p{L}{2}\./u;

/** Runs an expression that ends in `$` on only the end of the text, to save time. */
function lastMatch(expression: RegExp, text: string): RegExpExecArray | null {
  return matchAt(expression, text, Math.max(0, text.length - TAIL_CHARS));
}

export const PRESETS: Record<"api_keys" | "emails", { keys: string[]; rule: PatternRule }> = {
  api_keys: {
    keys: ["*authorization", "*api_key", "*api-key", "*apikey", "*secret_access_key"],
    rule: {
      find(text, mark) {
        findKeys(text, mark);
        findAfterPunctuation(text, (start, end) => mark(start + 1, end));
      },
      findAcrossJson: matchesOf(PEM_LINES),
      startOfCutMatch(text, isCut) {
        const match = lastMatch(CUT_KEY, text);
        return match && (LOOKS_RANDOM.test(match[1] as string) || isCut()) ? match.index : -1;
      },
    },
  },
  emails: {
    keys: [],
    rule: {
      find: matchesOf(EMAIL),
      startOfCutMatch(text, isCut) {
        const match = lastMatch(CUT_EMAIL, text);
        if (match === null) return -1;
        const start = match.index - (match[1] as string).length;
        return text[start - 1] !== "@" && (HAS_DOT.test(text.slice(start)) || isCut()) ? start : -1;
      },
    },
  },
};

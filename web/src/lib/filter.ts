// The filter grammar cannot escape a quote inside a string. Text with such characters is therefore
// matched by a regular expression, which can give them as hex codes.

const COMPARISON = /[=<>]|\s(?:[ir]?like\s*['"]|in\s*\(|is\s+(?:not\s+)?null\b)/i;

function literalPattern(text: string): string {
  return text.replace(/[\\'^$.*+?()[\]{}|]/g, (char) => `\\x${char.charCodeAt(0).toString(16)}`);
}

export function equals(field: string, text: string): string {
  return /['\\]/.test(text) ? `${field} RLIKE '^${literalPattern(text)}$'` : `${field} = '${text}'`;
}

function contains(text: string): string {
  return /['\\%_]/.test(text)
    ? `text RLIKE '(?i)${literalPattern(text)}'`
    : `text ILIKE '%${text}%'`;
}

/** Treats typed text as a filter if it compares something, and otherwise as words to search for. */
export function filterOf(typed: string): string {
  const words = typed.trim();
  if (words === "") return "";
  const quoted = /^"([^"]+)"$/.exec(words)?.[1];
  return quoted === undefined && COMPARISON.test(words) ? typed : contains(quoted ?? words);
}

export function allOf(...filters: string[]): string {
  return filters.flatMap((filter) => (filter === "" ? [] : `(${filter})`)).join(" AND ");
}

export function traceIdIn(text: string): string | undefined {
  const hex = /^(?:tr-)?([0-9a-f]{32})$/i.exec(text.trim())?.[1];
  return hex && `tr-${hex.toLowerCase()}`;
}

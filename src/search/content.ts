import type { Cost } from "../model/cost.ts";
import type { Attributes } from "../otlp/attributes.ts";
import { ScopeSpans } from "../otlp/proto.ts";
import type { Span } from "../otlp/span.ts";
import type { Value } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";
import { isDerived, mlflowAttribute } from "../translate/mlflow-attributes.ts";
import { asNumber } from "../translate/values.ts";
import { compilePattern } from "./patterns.ts";
import {
  type BytesTest,
  bytesTest,
  mayBeScalar,
  type Phrase,
  phrasesIn,
  phrasesOf,
} from "./phrases.ts";
import {
  type Comparison,
  invalidAt,
  isAmong,
  numberIn,
  numberOf,
  ORDERING,
  PATTERNS,
  type Word,
} from "./syntax.ts";

// Builds the tests for conditions that SQL cannot decide, because they are about a span's
// attributes, events or text, which are stored only as compressed OTLP.

/**
 * One condition on a span's content. `matches` decides it. The other two members are cheaper
 * checks, which rule out most traces before their spans are decoded.
 */
export interface ContentTest {
  matches(stored: { span: Span; cost: Cost }): boolean;
  /** Every matching span contains all of these phrases, so SQL can look for them in sketches. */
  phrases: Phrase[];
  /**
   * Looks at OTLP bytes without decoding them, and returns false only if no span in them can match.
   * It is undefined for a condition that the bytes alone cannot rule out.
   */
  mayHold: BytesTest | undefined;
}

const ORDERS = {
  "<": (a: number, b: number) => a < b,
  "<=": (a: number, b: number) => a <= b,
  ">": (a: number, b: number) => a > b,
  ">=": (a: number, b: number) => a >= b,
};

export function attributeTest(key: string, comparison: Comparison): ContentTest {
  const test = valueTest(comparison);
  const mustBeSent = comparison.operator !== "IS NULL" && !isDerived(key);
  // A phrase that may be a number is not looked for, since `1.50` must also match a stored `1.5`.
  const phrases = phrasesOf(comparison).filter((phrase) => !mayBeScalar(phrase));
  const holdsValue = bytesTest(phrases) ?? (() => true);
  return {
    matches: ({ span, cost }) => test(mlflowAttribute(span, cost, key) ?? null),
    phrases: mustBeSent ? [...phrases, ...phrasesIn(key)] : [],
    mayHold: mustBeSent
      ? (bytes, message) => bytes.includes(key) && holdsValue(bytes, message)
      : undefined,
  };
}

export function eventTest(comparison: Comparison): ContentTest {
  const test = valueTest(comparison);
  const phrases = phrasesOf(comparison);
  return {
    matches: ({ span }) => span.events().some(({ name }) => test(name)),
    phrases,
    mayHold: bytesTest(phrases),
  };
}

/**
 * Builds the test for `trace.text` and `span.content`. The pattern may match any one text of a span
 * (a name, key or value), or all of its texts joined by line breaks.
 */
export function textTest(comparison: Comparison): ContentTest {
  const { field, operator, values } = comparison;
  if (!isAmong(operator, PATTERNS)) throw invalidAt(field, "text takes LIKE, ILIKE or RLIKE");
  const matches = compilePattern(operator, values[0] as Word);
  const phrases = phrasesOf(comparison);
  const mayHold = bytesTest(phrases);
  return {
    matches({ span }) {
      if (mayHold?.(span.bytes, ScopeSpans) === false) return false;
      const texts = [...textsOf(span)];
      return matches(texts.join("\n")) || texts.some(matches);
    },
    phrases,
    mayHold,
  };
}

function* textsOf(span: Span): Generator<string> {
  yield span.name;
  yield span.statusMessage;
  yield* attributeTexts(span.attributes);
  for (const event of span.events()) {
    yield event.name;
    yield* attributeTexts(event.attributes);
  }
}

function* attributeTexts(attributes: Attributes): Generator<string> {
  for (const key of attributes.keys()) {
    yield key;
    yield* valueTexts(attributes.get(key) ?? null);
  }
}

function* valueTexts(value: Value): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* valueTexts(item);
  else if (value instanceof Map) {
    for (const [key, item] of value) {
      yield key;
      yield* valueTexts(item);
    }
  } else if (value !== null && !(value instanceof Uint8Array)) yield textOf(value);
}

function textOf(value: Value): string {
  return valueAsText(value);
}

function valueTest({ operator, values }: Comparison): (value: Value) => boolean {
  if (operator === "IS NULL") return (value) => value === null;
  const test = presentValueTest(operator, values);
  return (value) => value !== null && test(value);
}

function presentValueTest(
  operator: Comparison["operator"],
  values: Word[],
): (value: Value) => boolean {
  if (operator === "IS NOT NULL") return () => true;
  if (isAmong(operator, PATTERNS)) {
    const matches = compilePattern(operator, values[0] as Word);
    // A list or an object matches if its JSON does, or if any one text inside it does.
    return (value) =>
      matches(textOf(value)) || (typeof value === "object" && [...valueTexts(value)].some(matches));
  }
  if (isAmong(operator, ORDERING)) {
    const bound = numberOf(values[0] as Word);
    return (value) => ORDERS[operator](asNumber(value) ?? Number.NaN, bound);
  }
  const texts = new Set(values.map(({ text }) => text));
  const numbers = new Set(values.map(({ text }) => numberIn(text)));
  const equalsAny = (value: Value): boolean => {
    // A double cannot hold an integer beyond 2^53 exactly, so such an integer is compared as text.
    const isNumber =
      typeof value === "number" ||
      (typeof value === "bigint" && Number.isSafeInteger(Number(value)));
    return texts.has(textOf(value)) || (isNumber && numbers.has(Number(value)));
  };
  return operator === "=" || operator === "IN" ? equalsAny : (value) => !equalsAny(value);
}

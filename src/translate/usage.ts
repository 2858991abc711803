/** Each token count, with the name that MLflow gives it. */
export const USAGE_NAMES = {
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  totalTokens: "total_tokens",
  cacheReadTokens: "cache_read_input_tokens",
  cacheWriteTokens: "cache_creation_input_tokens",
  /** The part of the cache writes that is kept for an hour, at a higher price. */
  cacheWriteHourTokens: "cache_creation_input_tokens_above_1hr",
} as const;

export type UsageKey = keyof typeof USAGE_NAMES;
export const USAGE_KEYS = Object.keys(USAGE_NAMES) as UsageKey[];

/** Null is "not reported"; zero is a value. There is a total whenever anything was reported. */
export type Usage = Record<UsageKey, number | null>;

export const NO_USAGE: Readonly<Usage> = {
  inputTokens: null,
  outputTokens: null,
  totalTokens: null,
  cacheReadTokens: null,
  cacheWriteTokens: null,
  cacheWriteHourTokens: null,
};

/** Makes the input count include cached tokens, and supplies a missing total. */
export function normalizeUsage(reported: Usage): Usage {
  const usage = { ...reported };
  if (usage.cacheWriteHourTokens !== null) {
    usage.cacheWriteTokens = Math.max(usage.cacheWriteTokens ?? 0, usage.cacheWriteHourTokens);
  }
  const cached = (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
  // More cached tokens than input: the sender counted as Anthropic's API does, without them.
  if (cached > (usage.inputTokens ?? 0)) usage.inputTokens = (usage.inputTokens ?? 0) + cached;
  const parts = (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
  usage.totalTokens = Math.max(usage.totalTokens ?? 0, parts);
  return usage;
}

/** The reported counts under MLflow's names. */
export function namedUsage(usage: Usage): [string, number][] {
  return USAGE_KEYS.flatMap((key) => (usage[key] === null ? [] : [[USAGE_NAMES[key], usage[key]]]));
}

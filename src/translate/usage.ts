/** Each token count, under MLflow's name where it has one. */
export const USAGE_NAMES = {
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  totalTokens: "total_tokens",
  cacheReadTokens: "cache_read_input_tokens",
  cacheWriteTokens: "cache_creation_input_tokens",
  /** The part of the cache writes that is kept for an hour, at a higher price. */
  cacheWriteHourTokens: "cache_creation_input_tokens_above_1hr",
  reasoningTokens: "reasoning_tokens",
} as const;

export type UsageKey = keyof typeof USAGE_NAMES;
export const USAGE_KEYS = Object.keys(USAGE_NAMES) as UsageKey[];

/**
 * The input includes cached tokens, and the output includes reasoning. Null is "not reported"; zero
 * is a value. There is a total whenever anything was reported.
 */
export type Usage = Record<UsageKey, number | null>;

/** The counts as one convention gives them. */
export type UsageReport = Partial<Record<UsageKey, number | undefined>> & {
  inputExcludesCache?: boolean;
  outputExcludesReasoning?: boolean;
};

export const NO_USAGE: Readonly<Usage> = {
  inputTokens: null,
  outputTokens: null,
  totalTokens: null,
  cacheReadTokens: null,
  cacheWriteTokens: null,
  cacheWriteHourTokens: null,
  reasoningTokens: null,
};

/**
 * One span often reports its usage in several conventions, each with some of the detail. The first
 * with a main count decides, and the others add what it lacks if they describe the same numbers.
 */
export function combineReports(reports: UsageReport[]): Usage {
  const first = reports.find(
    (report) => (report.inputTokens ?? report.outputTokens ?? report.totalTokens) !== undefined,
  );
  if (first === undefined) return NO_USAGE;
  const combined = { ...first };
  for (const report of reports) {
    if (report === first || !agree(combined, report)) continue;
    for (const key of USAGE_KEYS) combined[key] ??= report[key];
    if (report.inputExcludesCache && report.inputTokens === combined.inputTokens) {
      combined.inputExcludesCache = true;
    }
    if (report.outputExcludesReasoning && report.outputTokens === combined.outputTokens) {
      combined.outputExcludesReasoning = true;
    }
  }
  return normalize(combined);
}

function cachedIn(report: UsageReport): number {
  const written = Math.max(report.cacheWriteTokens ?? 0, report.cacheWriteHourTokens ?? 0);
  return (report.cacheReadTokens ?? 0) + written;
}

function agree(a: UsageReport, b: UsageReport): boolean {
  const same = (x: number | undefined, y: number | undefined, detail: number): boolean =>
    x === undefined || y === undefined || x === y || x === y + detail;
  return (
    same(a.inputTokens, b.inputTokens, cachedIn(b)) &&
    same(a.outputTokens, b.outputTokens, b.reasoningTokens ?? 0)
  );
}

function normalize(report: UsageReport): Usage {
  const usage = { ...NO_USAGE };
  for (const key of USAGE_KEYS) usage[key] = report[key] ?? null;
  const { inputTokens = 0, outputTokens = 0, totalTokens = 0, reasoningTokens = 0 } = report;
  const cached = cachedIn(report);
  if (usage.cacheWriteHourTokens) usage.cacheWriteTokens = cached - (usage.cacheReadTokens ?? 0);

  // A part was left out of its count if it is larger than that count, or if the total shows it.
  const hasBoth = usage.inputTokens !== null && usage.outputTokens !== null;
  const surplus = hasBoth ? totalTokens - inputTokens - outputTokens : 0;
  const leftOut = (part: number, count: number): boolean =>
    part > count || surplus === part || surplus === cached + reasoningTokens;
  if (cached > 0 && (report.inputExcludesCache || leftOut(cached, inputTokens))) {
    usage.inputTokens = inputTokens + cached;
  }
  if (
    reasoningTokens > 0 &&
    (report.outputExcludesReasoning || leftOut(reasoningTokens, outputTokens))
  ) {
    usage.outputTokens = outputTokens + reasoningTokens;
  }
  usage.totalTokens = Math.max(totalTokens, (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0));
  return usage;
}

/** The reported counts under their names. */
export function namedUsage(usage: Usage): [string, number][] {
  return USAGE_KEYS.flatMap((key) => (usage[key] === null ? [] : [[USAGE_NAMES[key], usage[key]]]));
}

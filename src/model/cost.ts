/** Each cost, with the name that MLflow gives it. */
export const COST_NAMES = {
  inputCost: "input_cost",
  outputCost: "output_cost",
  totalCost: "total_cost",
} as const;

export type CostKey = keyof typeof COST_NAMES;
export const COST_KEYS = Object.keys(COST_NAMES) as CostKey[];

/**
 * Costs are whole picodollars, so that sums are exact and do not depend on order, unlike sums of
 * fractions. Null means that the cost is unknown, which is not the same as zero.
 */
export type Cost = Record<CostKey, number | null>;

export const NO_COST: Readonly<Cost> = { inputCost: null, outputCost: null, totalCost: null };

export const PICO = 1e12;

export function costFromDollars(input?: number, output?: number, total?: number): Cost {
  const pico = (dollars?: number): number | null =>
    dollars === undefined ? null : Math.round(dollars * PICO);
  const inputCost = pico(input);
  const outputCost = pico(output);
  return { inputCost, outputCost, totalCost: pico(total) ?? (inputCost ?? 0) + (outputCost ?? 0) };
}

/** The known costs in dollars, under MLflow's names. */
export function namedCost(cost: Cost): [string, number][] {
  return COST_KEYS.flatMap((key) =>
    cost[key] === null ? [] : [[COST_NAMES[key], cost[key] / PICO]],
  );
}

import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { seededRandom } from "../../bench/prose.ts";
import { PICO } from "../../src/model/cost.ts";
import { DAY_MS } from "../../src/model/time.ts";
import { NO_USAGE } from "../../src/model/usage.ts";
import { atPublicPrice } from "../../src/translate/public-prices.ts";

/** Both sides of each change of price, in turn, so that a price kept for too long shows. */
function timesOf({ prices }) {
  const today = Date.UTC(2026, 11, 1);
  const changes = (Array.isArray(prices) ? prices : []).flatMap(({ constraint }) => {
    if (constraint?.start_date) return [Date.parse(constraint.start_date)];
    const times = constraint ? [constraint.start_time, constraint.end_time] : [];
    return times.map((time) => Date.parse(`2026-12-01T${time}`));
  });
  return [today, today + DAY_MS / 2, ...changes.flatMap((ms) => [ms - 1, ms, ms - 1])];
}

function sizesOf({ prices }) {
  const starts = [...JSON.stringify(prices).matchAll(/"start":(\d+)/g)].map(([, at]) => Number(at));
  return [1234, ...[...new Set(starts)].flatMap((start) => [start, start + 1])];
}

test("every model in the public list costs what the library itself works out", async () => {
  const random = seededRandom(1);
  const upTo = (most) => Math.floor(random() * most);
  const wrong = [];
  let compared = 0;
  for (const { id: providerId, models } of await waitForUpdate()) {
    for (const model of models) {
      for (const timeMs of timesOf(model)) {
        for (const inputTokens of sizesOf(model)) {
          const cacheWriteTokens = upTo(inputTokens / 2);
          const usage = {
            ...NO_USAGE,
            inputTokens,
            outputTokens: 1 + upTo(5000),
            cacheReadTokens: upTo(inputTokens / 2),
            cacheWriteTokens,
            cacheWriteHourTokens: upTo(cacheWriteTokens),
          };
          const counts = {
            input_tokens: usage.inputTokens,
            output_tokens: usage.outputTokens,
            cache_read_tokens: usage.cacheReadTokens,
            cache_write_tokens: usage.cacheWriteTokens,
            cache_write_1h_tokens: usage.cacheWriteHourTokens,
          };
          const listed = calcPrice(counts, model.id, { providerId, timestamp: new Date(timeMs) });
          if (!listed?.total_price) continue;
          const cost = atPublicPrice(usage, model.id, providerId, timeMs);
          const errors = [
            cost.inputCost - listed.input_price * PICO,
            cost.outputCost - listed.output_price * PICO,
            cost.totalCost - listed.total_price * PICO,
          ];
          if (!errors.every((error) => Math.abs(error) < 2)) wrong.push([model.id, timeMs, errors]);
          compared++;
        }
      }
    }
  }
  expect(wrong).toEqual([]);
  expect(compared).toBeGreaterThan(2000);
});

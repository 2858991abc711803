import { Fault } from "../model/fault.ts";
import { limits, MiB } from "../model/limits.ts";
import { decodeGroups } from "../otlp/decode.ts";
import { scopeSize } from "../otlp/span.ts";

/**
 * Refuses a request of spans or log records that is within the size limit but would be too much work.
 * The resource and scope are stored again with each trace, so a small body can stand for a lot.
 */
export function checkAmount(data: Buffer): void {
  let items = 0;
  let repeatedBytes = 0;
  for (const { scope, count } of decodeGroups(data, 0, () => undefined)) {
    items += Math.max(count, 1);
    repeatedBytes += scopeSize(scope) * count;
    if (items > limits.itemsInRequest) {
      throw new Fault(
        "tooLarge",
        `A request may have at most ${limits.itemsInRequest} spans or records. Lower the batch size.`,
      );
    }
  }
  if (repeatedBytes <= limits.repeatedResourceBytes) return;
  throw new Fault(
    "tooLarge",
    "The size of the resource and scope, times the number of spans, is over the limit of " +
      `${limits.repeatedResourceBytes / MiB} MiB. Shorten OTEL_RESOURCE_ATTRIBUTES or lower ` +
      "OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
  );
}

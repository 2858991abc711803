import { DataPoint, type Message, MetricsData } from "./proto.ts";
import { Fields } from "./wire.ts";

/** Spanloft stores no metrics, but its reply must say how many data points it rejected. */
export function countDataPoints(data: Buffer): number {
  return countIn(new Fields(data), MetricsData);
}

function countIn(fields: Fields, message: Message): number {
  if (message === DataPoint) return 1;
  let count = 0;
  while (fields.next()) {
    const type = message.byNumber[fields.number]?.type;
    if (typeof type === "object") count += countIn(fields.message(), type);
  }
  return count;
}

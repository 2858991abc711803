import type { VNode } from "preact";
import { DAY_MS, MINUTE_MS } from "../../../src/model/time.ts";
import { PRESETS, parseRange, printRange } from "../lib/time-range.ts";
import { setParams } from "../shell/navigation.ts";

const CUSTOM = "custom";

export function RangePicker({ range }: { range: string }): VNode {
  const parsed = parseRange(range);
  const isCustom = parsed.endMs !== undefined;
  const { endMs = Date.now(), startMs = endMs - DAY_MS } = parsed;
  const setBounds = (start: number, end: number): void =>
    setParams({ range: printRange(start, end) });
  return (
    <>
      <select
        aria-label="Time range"
        value={isCustom ? CUSTOM : PRESETS.has(range) ? range : "all"}
        onChange={({ currentTarget: { value } }) =>
          value === CUSTOM ? setBounds(startMs, endMs) : setParams({ range: value })
        }
      >
        {[...PRESETS].map(([name, { label }]) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
        <option value={CUSTOM}>Custom range</option>
      </select>
      {isCustom && <TimeInput label="From" ms={startMs} onChange={(ms) => setBounds(ms, endMs)} />}
      {isCustom && <TimeInput label="To" ms={endMs} onChange={(ms) => setBounds(startMs, ms)} />}
    </>
  );
}

function TimeInput(props: { label: string; ms: number; onChange(ms: number): void }): VNode {
  const local = new Date(props.ms - new Date(props.ms).getTimezoneOffset() * MINUTE_MS);
  return (
    <input
      type="datetime-local"
      aria-label={props.label}
      value={local.toISOString().slice(0, 16)}
      onChange={({ currentTarget: { value } }) => {
        // A year that is still being typed lies before 1970.
        if (Date.parse(value) >= 0) props.onChange(Date.parse(value));
      }}
    />
  );
}

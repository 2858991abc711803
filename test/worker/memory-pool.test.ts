import { expect, test } from "vitest";
import { MemoryPool } from "../../src/memory/pool.ts";

const MiB = 2 ** 20;

/** A pool whose holders are named in their order of arrival, and count in MiB. */
function poolOf(sizes) {
  const pool = new MemoryPool();
  const events = [];
  const holders = {};
  for (const [arrival, [name, size]] of Object.entries(sizes).entries()) {
    const abort = () => {
      events.push(`${name} ended`);
      pool.leave(holders[name]);
    };
    holders[name] = { bytes: size * MiB, readingBytes: 0, arrival, abort };
    pool.join(holders[name]);
  }
  return {
    events,
    holders,
    leave: (name) => pool.leave(holders[name]),
    ask(name, extra, isForReading = false) {
      const grant = () => {
        holders[name].bytes += extra * MiB;
        if (isForReading) holders[name].readingBytes += extra * MiB;
        events.push(name);
      };
      pool.ask({ holder: holders[name], isForReading, extraBytes: () => extra * MiB, grant });
    },
    beat(times, ...names) {
      for (let beat = 0; beat < times; beat++) {
        for (const name of names) pool.heartbeat(holders[name]);
      }
    },
  };
}

test("room goes to earlier requests first, and to heavy ones last", () => {
  const { ask, leave, events } = poolOf({ large: 40, full: 32, heavy: 0, early: 0, late: 0 });
  ask("heavy", 20);
  ask("late", 1);
  ask("early", 10);
  expect(events).toEqual([]);
  leave("full");
  expect(events).toEqual(["early", "late", "heavy"]);
});

test("reads leave room for writes, which pass the reads that wait", () => {
  const { ask, leave, events } = poolOf({ a: 0, b: 0, c: 0, d: 0, write: 0 });
  for (const name of ["a", "b", "c", "d"]) ask(name, 10, true);
  ask("write", 10);
  expect(events).toEqual(["a", "b", "c", "write"]);
  leave("a");
  expect(events.at(-1)).toBe("d");
});

test("the largest holder never waits", () => {
  const { ask, events } = poolOf({ first: 16, second: 16, largest: 17 });
  ask("first", 5);
  ask("largest", 50);
  expect(events).toEqual(["largest"]);
});

test("a holder that was killed stops counting, and one that lives never does", () => {
  const { ask, beat, events } = poolOf({ large: 40, full: 32, waiter: 0 });
  ask("waiter", 1);
  beat(1000, "waiter", "large", "full");
  expect(events).toEqual([]);
  beat(6, "waiter", "large");
  expect(events).toEqual(["waiter"]);
});

test("half-read bodies that wait for each other lose only as many as must go", () => {
  const { ask, beat, events } = poolOf({ large: 40, a: 10, b: 12, c: 9, d: 1 });
  for (const name of ["a", "b", "c", "d"]) ask(name, 1);
  beat(2, "large", "a", "b", "c", "d");
  expect(events).toEqual(["b ended", "a", "c", "d"]);
});

test("a stalled client is ended only if that makes room for another request", () => {
  const { ask, beat, holders, events } = poolOf({ large: 40, slow: 30, huge: 0, small: 0 });
  holders.slow.client = "stalled";
  ask("huge", 40);
  beat(3, "large", "slow", "huge", "small");
  expect(events).toEqual([]);
  ask("small", 5);
  beat(1, "large", "slow", "huge", "small");
  expect(events).toEqual(["slow ended", "small"]);
});

test("a slow client makes way for an ordinary request, but not for a heavy one", () => {
  const { ask, beat, holders, events } = poolOf({ large: 40, slow: 30, heavy: 0, small: 0 });
  holders.slow.client = "slow";
  ask("heavy", 20);
  beat(3, "large", "slow", "heavy", "small");
  expect(events).toEqual([]);
  ask("small", 5);
  beat(1, "large", "slow", "heavy", "small");
  expect(events).toEqual(["slow ended", "small", "heavy"]);
});

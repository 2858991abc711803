// Whatever happens to the traces, a metric from digests is what a scan gives.
import { expect, test } from "vitest";
import { seededRandom } from "../../bench/prose.ts";
import { quartersOf, rostersOf, SECTIONS } from "../../src/store/volume/digests/sections.ts";
import { mlflowId, TRACES } from "../support/client.ts";
import { chat, span } from "../support/spans.ts";
import { ask, expectAsScanned, FIRST_MS, HOUR, LATENCY, QUESTIONS } from "./digest-questions.ts";
import { fleetOf } from "./fleet.ts";
import { wait } from "./harness.ts";

const HOURS = 3;
const TRACES_IN_HOUR = 75;
/** The busiest hour has enough of these for a roster. */
const USERS = 30;
const MODELS = ["gpt-4o-2024-08-06", "gpt-4o", "own", "unlisted", null];

class World {
  traces = [];
  feedback = [];
  lastSpanId = 10;
  /** How many digests the queries have read. */
  digestsRead = 0;
  /** The names of the sections that they have read. */
  sectionsRead = new Set();

  constructor(seed, fleet) {
    this.random = seededRandom(seed);
    this.moveTo(fleet);
  }

  moveTo(fleet) {
    this.fleet = fleet;
    const watch = async (_queries, run, operation) => {
      const results = await run();
      const rows = operation === "metrics" ? results.flatMap((each) => each.results) : [];
      const digests = rows.filter((row) => row.stamp);
      this.digestsRead += digests.length;
      for (const { name } of digests) this.sectionsRead.add(name);
      return results;
    };
    this.api = fleet.apiWith({ watch });
  }

  below = (limit) => Math.floor(this.random() * limit);
  pick = (items) => items[this.below(items.length)];

  /** A model call or a tool. It may start in a later hour than its trace. */
  child(trace, from) {
    const start = from + this.below(HOUR / 4);
    const tool = {
      name: this.pick(["search", "fetch"]),
      attributes: { "gen_ai.operation.name": "execute_tool" },
      status: { code: this.pick([1, 2]) },
    };
    const call = { attributes: chat(this.below(5000), this.below(500), this.pick(MODELS)) };
    return span({
      trace,
      id: ++this.lastSpanId,
      parent: 1,
      start,
      ...this.pick([tool, call, call]),
    });
  }

  newTrace(hour = this.below(HOURS)) {
    const edge = this.pick([0, HOUR - 1]);
    const start = hour * HOUR + (this.below(10) === 0 ? edge : this.below(HOUR));
    const trace = this.traces.push({ trace: this.traces.length + 1, start });
    const attributes = {
      ...(this.below(5) > 0 && { "user.id": `user ${this.below(1 + this.below(USERS))}` }),
      ...(this.below(3) > 0 && { "mlflow.traceTag.plan": this.pick(["free", 'p"rö']) }),
    };
    const [end, status] = [start + this.below(3000), { code: this.pick([1, 1, 2]) }];
    const root = span({ trace, start, end, attributes, status });
    return this.below(2) === 0 ? [root] : [root, this.child(trace, start)];
  }

  fill(hours) {
    const lists = Array.from({ length: hours * TRACES_IN_HOUR }, (_, at) =>
      this.newTrace(at % hours),
    );
    return this.api.send(lists.flat());
  }

  /** A pass or a query, just before whose first call of this name something else happens. */
  async interrupt(names, use) {
    let name = this.pick(names);
    const watch = async (_queries, run, operation) => {
      if (operation === name) {
        name = undefined;
        await this.pick(Object.values(EDITS))(this);
        await EDITS.lateSpan(this);
        if (this.below(2) === 0) await this.api.runPass();
      }
      return run();
    };
    return use(this.fleet.apiWith({ watch }));
  }

  frame() {
    const listed = (offset) => [0, 2, 3].map((hour) => FIRST_MS + hour * HOUR + offset);
    const edge = (hour) => FIRST_MS + hour * HOUR + this.pick([-1, 0, 1, HOUR / 3]);
    return {
      ...this.pick([{}, {}, { start_time_ms: edge(this.below(2)), end_time_ms: edge(HOURS) }]),
      ...this.pick([
        {},
        { time_interval_seconds: this.pick([600, 900, 3600, 5400, 7200, 86_400]) },
        { time_bucket_starts_ms: listed(this.pick([0, HOUR, HOUR / 2, HOUR / 4])) },
        // Of these starts, the second is at no quarter of an hour.
        {
          time_bucket_starts_ms: [0.75, this.pick([0.9, 1.1]), 2].map(
            (hour) => FIRST_MS + Math.round(hour * HOUR),
          ),
        },
      ]),
    };
  }

  async check() {
    for (const question of QUESTIONS) await expectAsScanned(this.api, question, this.frame());
  }
}

const pathOf = ({ trace }) => `${TRACES}/${mlflowId(trace)}`;

// The trace may have been deleted, so some of these are refused.
const EDITS = {
  newTrace: (world) => world.api.send(world.newTrace()),
  lateSpan(world) {
    const { trace, start } = world.pick(world.traces);
    return world.api.send([world.child(trace, start)]);
  },
  spanThatMovesItsTrace(world) {
    const { trace, start } = world.pick(world.traces);
    return world.api.send([world.child(trace, start + (start < HOUR ? -HOUR : -1.25 * HOUR))]);
  },
  traceWithoutRoot: (world) => world.api.send([world.child(1e6 + world.below(1e6), HOUR)]),
  statedInfo(world) {
    const trace_metadata = { "mlflow.trace.cost": '{"total_cost": 16}' };
    const info = { state: "ERROR", trace_metadata, tags: { rare: "stated" } };
    return world.api.start(info, world.pick(world.traces).trace);
  },
  tag(world) {
    const body = { key: world.pick(["plan", "rare"]), value: `edit ${world.below(3)}` };
    world.tagged = { ...world.pick(world.traces), ...body };
    return world.api.call("PATCH", `${pathOf(world.tagged)}/tags`, body);
  },
  deletedTag(world) {
    const { key = "plan", ...trace } = world.tagged ?? world.traces[0];
    return world.api.call("DELETE", `${pathOf(trace)}/tags`, { key });
  },
  async feedback(world) {
    const earlier = world.below(3) === 0 ? world.pick(world.feedback) : undefined;
    const { trace } = earlier ?? world.pick(world.traces);
    // Eighths add up without rounding, in any order.
    const value = world.pick([true, "no", "text", world.below(80) / 8]);
    const kind = earlier?.kind ?? world.pick(["feedback", "feedback", "expectation"]);
    const assessment = { assessment_name: "quality", [kind]: { value }, overrides: earlier?.id };
    const { body } = await world.api.call("POST", `${pathOf({ trace })}/assessments`, {
      assessment,
    });
    if (body.assessment) world.feedback.push({ trace, kind, id: body.assessment.assessment_id });
  },
  editedFeedback(world) {
    const { id, kind, ...trace } = world.pick(world.feedback);
    const body = { assessment: { [kind]: { value: 10 + world.below(90) } }, update_mask: kind };
    return world.api.call("PATCH", `${pathOf(trace)}/assessments/${id}`, body);
  },
  deletedFeedback(world) {
    const { id, ...trace } = world.pick(world.feedback);
    return world.api.call("DELETE", `${pathOf(trace)}/assessments/${id}`);
  },
  deletion: (world) => world.api.deleteTraces([world.pick(world.traces).trace]),
  async newPrice({ api, below }) {
    await api.ok("PUT", "/api/v1/prices", { model: "own", input: 1 + below(9), output: 2 });
    await api.ok("POST", "/api/v1/prices/apply", {});
  },
};

const EVENTS = {
  ...EDITS,
  archival: (world) => world.api.archiveNow(),
  quietHour: () => wait(HOUR + 1),
  async overlappedPass(world) {
    await EDITS.lateSpan(world);
    for (let hour = 0; hour < HOURS; hour++) await world.api.send(world.newTrace(hour));
    await world.interrupt(["digests.stamp", "digests.save", "digests.save"], (api) =>
      api.runPass(),
    );
  },
  async overlappedQuery(world) {
    const answer = await world.interrupt(["metrics.digests"], (api) => ask(api, LATENCY));
    // It may or may not have seen the edits, but it must not mix the two states.
    expect(answer[0]).toMatchObject({ "P0.0": answer[0].MIN, "P100.0": answer[0].MAX });
  },
  async rollOver(world) {
    await world.fleet.crowd();
    await world.fill(2);
  },
};

test.each([1, 2])("digests give what a scan gives, with seed %i", async (seed) => {
  const world = new World(seed, await fleetOf(2));
  await world.fill(HOURS);
  // Only the first hour gets enough traces for its digest to have room for all its quarters.
  for (let count = 0; count < 2; count++) await world.fill(1);
  for (let count = 0; count < 8; count++) await EDITS.feedback(world);
  const events = Object.values(EVENTS).map((event) => ({ event, place: world.random() }));
  for (const { event } of events.sort((a, b) => a.place - b.place)) {
    await world.api.runPass();
    await event(world);
    await world.check();
  }
  expect(world.digestsRead).toBeGreaterThan(events.length * QUESTIONS.length);
  // A section that did not fit its digest would be scanned, and so would agree with a scan unseen.
  const byQuarter = SECTIONS.flatMap((section) => quartersOf(section)?.name ?? []);
  const rosters = SECTIONS.flatMap(rostersOf);
  expect([...world.sectionsRead]).toEqual(expect.arrayContaining([...byQuarter, ...rosters]));

  await world.api.archiveNow();
  const answers = () => Promise.all(QUESTIONS.map((question) => ask(world.api, question)));
  wait(HOUR + 1);
  const before = await answers();
  world.moveTo(await fleetOf(1, "SPARE"));
  await world.api.runPass();
  await world.api.restore();
  await world.api.runPass();
  world.digestsRead = 0;
  expect(await answers()).toEqual(before);
  expect(world.digestsRead).toBeGreaterThanOrEqual(HOURS * QUESTIONS.length);
});

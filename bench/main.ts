import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { archiveSearch } from "./archive-search.ts";
import { bill } from "./bill.ts";
import { client } from "./client.ts";
import { command } from "./command.ts";
import { compare, PEERS } from "./compare.ts";
import { crowds } from "./crowds.ts";
import { features } from "./features.ts";
import { floor } from "./floor.ts";
import { growth } from "./growth.ts";
import { memory } from "./memory.ts";
import { roundTrips } from "./round-trips.ts";
import { sustained } from "./senders.ts";
import { volumes } from "./volumes.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: "string", default: "1" },
    peers: { type: "string", default: Object.keys(PEERS).join() },
  },
});
const seed = Number(values.seed);
const peers = Object.keys(PEERS).filter((name) =>
  values.peers.toLowerCase().includes(name.toLowerCase()),
);

const PARTS: Record<string, () => Promise<void>> = {
  compare: () => compare(seed, peers),
  senders: () => sustained(seed),
  floor: () => floor(seed),
  client: () => client(seed),
  command: () => command(seed),
  features: () => features(seed),
  bill: () => bill(seed),
  growth: () => growth(seed),
  volumes: () => volumes(seed),
  archive: () => archiveSearch(seed),
  trips: () => roundTrips(seed),
  memory: () => memory(seed),
  crowds: () => crowds(seed),
};

// The peers are stopped by `exit` listeners, which do not run if a signal ends the process.
process.once("SIGINT", () => process.exit(130));

console.log(`${cpus().length} x ${cpus()[0]?.model}, Node.js ${process.version}, seed ${seed}\n`);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  const part = PARTS[name];
  if (part === undefined) throw new Error(`The parts are ${Object.keys(PARTS).join(", ")}.`);
  await part();
}

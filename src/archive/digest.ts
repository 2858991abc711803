import { sumOf } from "../model/lists.ts";
import { Tallies, type Tally } from "../read/tallies.ts";
import { binOf, binPrefixOf, encodeCell } from "../store/volume/digests/format.ts";
import type { Digest, DueHour, StampedHour } from "../store/volume/digests/make.ts";
import { encodeRoster, ROSTER_FROM_CELLS } from "../store/volume/digests/roster.ts";
import {
  ABSENT_TAG,
  hasOwnTime,
  hourOf,
  isOfTag,
  QUARTER_MS,
  rostersOf,
  type Section,
  sectionOfTag,
} from "../store/volume/digests/sections.ts";

/**
 * A digest's hourly sections may take this much for each trace or, if that gives more, for each span.
 * Its sections by the quarter may take as much again.
 */
const CHARS_FOR = { trace: 56, span: 7 };
/**
 * This keeps them all within a row of D1, even at three bytes a character. A cell's figures and
 * punctuation take only one byte a character, which leaves enough room for its part of the rosters.
 */
const MOST_CHARS = 600_000;
/** The quotes, the colon and the comma of an object's member. */
const MEMBER_CHARS = 4;
/** The most that naming the tags of an hour may take. */
const TAG_NAMES_CHARS = 1000;

/** The merged cells of one section in one hour. Each group starts with that hour. */
interface Tallied {
  section: Section;
  cells: Tally[];
}

/** Puts together the digest of one hour, from the sections that there is room for. */
export function assembleDigest(hour: DueHour & StampedHour, tallied: Tallied[]): Digest {
  // A tag of another hour must not be named here, or it would outlast the deletion of its trace.
  const tags = (hour.tagKeys ?? []).flatMap((key) => sectionOfTag(key)?.name ?? []);
  const tagChars = sumOf(tags, ({ length }) => length);
  const namesAllTags = hour.tagKeys !== undefined && tagChars <= TAG_NAMES_CHARS;
  const belongs = ({ section }: Tallied): boolean =>
    section === ABSENT_TAG ? namesAllTags : !isOfTag(section) || tags.includes(section.name);

  const sections = new Map(namesAllTags ? tags.map((name) => [name, ""]) : []);
  const own = tallied.filter(belongs);
  const allowed = Math.max(hour.traces * CHARS_FOR.trace, hour.spans * CHARS_FOR.span);
  const hourly = fitting(own.map(inWholeHours), Math.min(allowed, MOST_CHARS));
  const left = MOST_CHARS - sumOf(hourly, ({ chars }) => chars);
  const quarters = own.filter(({ section }) => section.hourly);
  const kept = [...hourly, ...fitting(quarters, Math.min(allowed, left))];
  for (const { section, json } of kept) sections.set(section.name, json);
  const binned = new Map(kept.flatMap((section) => [...section.binned]));
  const rosters = new Map(kept.flatMap(rostersFor));
  return { hour: hour.hour, stamp: hour.stamp, sections, binned, rosters };
}

function rostersFor({ section, cells, json }: Encoded): [name: string, json: string][] {
  if (cells.length < ROSTER_FROM_CELLS) return [];
  return rostersOf(section).map((name, at) => [name, encodeRoster(cells, at, json.length)]);
}

/** Takes the smallest sections for as long as they fit, so one with very many groups is left out. */
function fitting(tallied: Tallied[], room: number): Encoded[] {
  const taken: Encoded[] = [];
  for (const section of tallied.map(encodeSection).sort((a, b) => a.chars - b.chars)) {
    room -= section.chars;
    if (room >= 0) taken.push(section);
  }
  return taken;
}

function inWholeHours({ section, cells }: Tallied): Tallied {
  const { hourly } = section;
  if (!hourly) return { section, cells };
  const merged = Tallies.regrouped(cells, ({ group }) => {
    const ownHour = hourOf((group[1] as number) * QUARTER_MS);
    return hasOwnTime(hourly) ? group.with(1, ownHour) : group.toSpliced(1, 1);
  });
  return { section: hourly, cells: merged };
}

interface Encoded extends Tallied, Pick<Digest, "binned"> {
  json: string;
  chars: number;
}

function encodeSection({ section, cells }: Tallied): Encoded {
  const binned: Digest["binned"] = new Map();
  const stored = cells.map(({ occurrences = new Map<number, number>(), ...cell }) => {
    const group = cell.group.slice(1);
    const bins = [...Map.groupBy(occurrences, ([value]) => binOf(value))].flatMap(([bin, own]) => {
      binned.set(binPrefixOf(section, group) + bin, JSON.stringify(own.flat()));
      return [bin, sumOf(own, ([, times]) => times)];
    });
    return encodeCell(section, group, { ...cell, bins });
  });
  const json = JSON.stringify(stored);
  const chars = sumOf(
    [[section.name, json] as const, ...binned],
    ([key, text]) => key.length + text.length + MEMBER_CHARS,
  );
  return { section, cells, json, binned, chars };
}

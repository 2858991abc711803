/** A seeded generator of numbers in [0, 1). */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

const COMMON_WORDS = `the of and to a in is that for it as with was on be by at this are or from an
  not have but you which we can will if has they their one all more when there about would so its
  been were also into than other some after first time only new these may most over such any our
  because between each should through where before under while order account customer report data
  system number service price policy result request change market year company product value`.split(
  /\s+/,
);
const ONSETS = "b c d f g h l m n p r s t v w br cl st tr pr ch sh con dis re in ex".split(" ");
const RIMES = "a e i o u an en in on er or ar al el et it ent ion ing ate ure ly ed es".split(" ");
const VOCABULARY_SIZE = 20_000;

/**
 * Returns a writer of text that compresses like English. It mixes common words with a long tail of
 * made-up ones, by Zipf's law. Repeated filler would compress many times better than real prompts
 * do.
 */
export function proseWriter(random: () => number): (chars: number) => string {
  const pick = (items: string[]): string => items[Math.floor(random() * items.length)] as string;
  const vocabulary = [...COMMON_WORDS];
  while (vocabulary.length < VOCABULARY_SIZE) {
    const syllables = 1 + Math.floor(random() * 2.6);
    vocabulary.push(Array.from({ length: syllables }, () => pick(ONSETS) + pick(RIMES)).join(""));
  }
  const word = (): string => vocabulary[Math.floor(VOCABULARY_SIZE ** random()) - 1] as string;

  return (chars) => {
    // Lengths vary by up to half either way, since rows of equal size would fill database pages
    // unnaturally well or badly.
    const target = chars * (0.5 + random());
    let text = "";
    while (text.length < target) {
      const sentence = Array.from({ length: 6 + Math.floor(random() * 14) }, word).join(" ");
      text += `${sentence.charAt(0).toUpperCase()}${sentence.slice(1)}. `;
    }
    return text;
  };
}

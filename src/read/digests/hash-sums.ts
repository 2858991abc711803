const FIRST_SLOTS = 1024;
/** A slot has a hash and a sum. */
const SLOT_BYTES = 4 + 8;
/** No hash is negative. */
const FREE = -1;

/** A sum for each of very many hashes. With a `Map` in its place, a large ranking takes a tenth longer. */
export class HashSums {
  private hashes = new Int32Array(FIRST_SLOTS).fill(FREE);
  /** Has a zero for each slot that is free. */
  sums = new Float64Array(FIRST_SLOTS);
  private used = 0;

  get bytes(): number {
    return this.sums.length * SLOT_BYTES;
  }

  get(hash: number): number {
    return this.sums[this.slotOf(hash)] as number;
  }

  add(hash: number, amount: number): void {
    const slot = this.slotOf(hash);
    this.sums[slot] = (this.sums[slot] as number) + amount;
    if (this.hashes[slot] !== FREE) return;
    this.hashes[slot] = hash;
    if (++this.used > this.hashes.length / 2) this.grow();
  }

  /** A hash's low bits name its slot. If another hash has that one, it takes the next that is free. */
  private slotOf(hash: number): number {
    const { hashes } = this;
    const mask = hashes.length - 1;
    let slot = hash & mask;
    while (hashes[slot] !== hash && hashes[slot] !== FREE) slot = (slot + 1) & mask;
    return slot;
  }

  private grow(): void {
    const { hashes, sums } = this;
    this.hashes = new Int32Array(hashes.length * 2).fill(FREE);
    this.sums = new Float64Array(hashes.length * 2);
    this.used = 0;
    for (let slot = 0; slot < hashes.length; slot++) {
      if (hashes[slot] !== FREE) this.add(hashes[slot] as number, sums[slot] as number);
    }
  }
}

import { hash } from 'node:crypto';

/** 96 bits of a digest, as hexadecimal digits. */
export function digest(text: string): string {
  return hash('sha256', text).slice(0, 24);
}

/** A slot holds two words of a digest, and a value. */
const WORDS = 3;
const FIRST_SLOTS = 1024;
const HIGHEST_LOAD = 0.75;
const GROWTH = 1.5;

/**
 * A map from digests to numbers above 0, at 12 bytes an entry where a `Map` of strings would take about 100. It
 * keeps 64 bits of each, so that ten million entries collide once in 370,000 files. Linear probing.
 */
export class Fingerprints {
  #slots = new Uint32Array(WORDS * FIRST_SLOTS);
  #count = 0;

  /** Stores `next(known)`, and returns `known`, which is 0 for a new key. */
  update(key: string, next: (known: number) => number): number {
    if (this.#count * WORDS > HIGHEST_LOAD * this.#slots.length) this.#grow();
    const [high, low] = [parseInt(key.slice(0, 8), 16), parseInt(key.slice(8, 16), 16)];
    const at = this.#find(high, low);
    const known = this.#slots[at + 2]!;
    if (known === 0) this.#count++;
    this.#slots.set([high, low, next(known)], at);
    return known;
  }

  /** Whether `key` is new, was seen with the same `content`, or was first seen with another. */
  compare(key: string, content: string): 'new' | 'same' | 'different' {
    const short = parseInt(content.slice(0, 8), 16) || 1;
    const known = this.update(key, (first) => first || short);
    return known === 0 ? 'new' : known === short ? 'same' : 'different';
  }

  #find(high: number, low: number): number {
    const slots = this.#slots;
    let at = WORDS * (low % (slots.length / WORDS));
    while (slots[at + 2] !== 0 && (slots[at] !== high || slots[at + 1] !== low))
      at = (at + WORDS) % slots.length;
    return at;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Uint32Array(WORDS * Math.ceil((GROWTH * old.length) / WORDS));
    for (let at = 0; at < old.length; at += WORDS)
      if (old[at + 2] !== 0)
        this.#slots.set(old.subarray(at, at + WORDS), this.#find(old[at]!, old[at + 1]!));
  }
}

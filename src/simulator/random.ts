/** Numbers in [0, 1) that depend only on the seed (mulberry32). */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

// Kubernetes' alphabet for generated names, which cannot spell a word.
const alphabet = "bcdfghjklmnpqrstvwxz2456789";

/** A stand-in for `Ports.random`. */
export function seededText(seed: number): (length: number) => string {
  const next = seededRandom(seed);
  return (length) => {
    let text = "";
    while (text.length < length) text += alphabet[Math.floor(next() * alphabet.length)];
    return text;
  };
}

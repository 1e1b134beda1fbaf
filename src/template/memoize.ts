const capacity = 1_000_000;
const overhead = 100;

/** Remembers results by their text. It forgets them all when their sizes fill it, so that a long run stays bounded. */
export function memoize<V extends object>(
  compute: (text: string) => V,
  sizeOf: (value: V) => number = () => 0,
): (text: string) => V {
  const known = new Map<string, V>();
  let used = 0;
  return (text) => {
    let value = known.get(text);
    if (!value) {
      value = compute(text);
      if (used > capacity) {
        known.clear();
        used = 0;
      }
      used += overhead + text.length + sizeOf(value);
      known.set(text, value);
    }
    return value;
  };
}

const capacity = 2000;

/** Remembers results by their text. It forgets them all when full, so that a long run stays bounded. */
export function memoize<V extends object>(compute: (text: string) => V): (text: string) => V {
  const known = new Map<string, V>();
  return (text) => {
    let value = known.get(text);
    if (!value) {
      value = compute(text);
      if (known.size >= capacity) known.clear();
      known.set(text, value);
    }
    return value;
  };
}

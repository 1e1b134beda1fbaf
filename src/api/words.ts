/** Small pieces of English for findings and reports. */

export const number = (value: number): string => String(value).replace(/\B(?=(?:\d{3})+$)/g, ",");

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `a, b and 3 more`. */
export function listed(items: readonly string[], most = 8): string {
  const shown = items.length > most ? [...items.slice(0, most - 1), `${number(items.length - most + 1)} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}

/** `a, b, c and 4 more`: only commas while all fit, as conditions list names. */
export const firstFew = (items: readonly string[], most: number): string =>
  items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** In its two largest units, such as `1h 5m`. */
export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  const index = units.findIndex(([, size]) => whole >= size);
  const [large, small] = [units[index], units[index + 1]];
  if (!large || !small) return `${whole}s`;
  const rest = Math.floor((whole % large[1]) / small[1]);
  return `${Math.floor(whole / large[1])}${large[0]}${rest ? ` ${rest}${small[0]}` : ""}`;
}

export const clipped = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).replace(/\p{Cs}$/u, "")}…` : text;

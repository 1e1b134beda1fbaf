/** Small pieces of English for findings and reports. */

export const number = (value: number): string => String(value).replace(/\B(?=(?:\d{3})+$)/g, ",");

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `a, b and 3 more`. */
export function listed(items: readonly string[], most = 8): string {
  const shown = items.length > most ? [...items.slice(0, most - 1), `${number(items.length - most + 1)} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

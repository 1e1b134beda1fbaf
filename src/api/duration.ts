const unitSeconds: Record<string, number> = { ns: 1e-9, us: 1e-6, µs: 1e-6, μs: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600 };

/** A duration as Go writes it, such as 1h30m. */
export const durationPattern = /^[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$/;

/** Undefined for text that is not a duration. */
export function secondsIn(duration: string): number | undefined {
  if (!durationPattern.test(duration)) return undefined;
  let seconds = 0;
  for (const [, amount, unit = ""] of duration.matchAll(/([\d.]+)([^\d.]+)/g))
    seconds += Number(amount) * (unitSeconds[unit] ?? 0);
  // Go counts whole nanoseconds, so 0.1h is exactly 360 seconds.
  const exact = Number(seconds.toFixed(9));
  return duration.startsWith("-") && exact > 0 ? -exact : exact;
}

/** Whole seconds as Go prints them, such as 1h30m0s. */
export function durationOf(seconds: number): string {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours > 0 ? `${hours}h` : ""}${seconds >= 60 ? `${minutes}m` : ""}${seconds % 60}s`;
}

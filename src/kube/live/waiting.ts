import { once } from "node:events";
import { setTimeout } from "node:timers/promises";

/** Waits, and says whether it got to the end before the signal aborted. */
export const pause = (milliseconds: number, signal: AbortSignal): Promise<boolean> =>
  setTimeout(milliseconds, true, { signal }).catch(() => false);

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

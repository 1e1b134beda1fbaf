import { setTimeout as delay } from "node:timers/promises";

/** Retries until `check` stops throwing, and gives its result. Unlike `eventually`, it works outside vitest. */
export async function until<T>(check: () => T | Promise<T>, seconds = 120, interval = 200): Promise<T> {
  for (const deadline = Date.now() + seconds * 1000; ; await delay(interval)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

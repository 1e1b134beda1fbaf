export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /**
   * Calls back after a delay; with 0, once the work now in hand is done. A background timer fires like
   * any other, but a simulation that has nothing else left to wait for is over.
   */
  after(milliseconds: number, callback: () => void, background?: boolean): Timer;
}

// Node.js fires a longer timeout at once.
const longestTimeout = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  after(milliseconds, callback) {
    if (milliseconds <= 0) {
      const immediate = setImmediate(callback);
      return { cancel: () => clearImmediate(immediate) };
    }
    const due = Date.now() + milliseconds;
    let timeout: NodeJS.Timeout;
    const arm = (): void => {
      const left = due - Date.now();
      if (left > 0) timeout = setTimeout(arm, Math.min(left, longestTimeout));
      else callback();
    };
    timeout = setTimeout(arm, Math.min(milliseconds, longestTimeout));
    return { cancel: () => clearTimeout(timeout) };
  },
};

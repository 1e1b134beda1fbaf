import { equal } from "../../api/json.ts";
import type { Kind } from "../../api/object.ts";

interface Entry {
  question: unknown;
  answer: unknown;
  until: number;
}

/** Answers that cost a request or real work, for one object. Losing them costs only that again. */
export class Memory {
  /** The kinds of which a cluster has had copies: a rebase may leave some behind. */
  readonly kinds = new Set<Kind>();
  /** By `Kind/name`, for the objects in use: the spec that the server is known to have made each from. */
  readonly stored = new Map<string, unknown>();
  readonly #entries = new Map<string, Entry>();

  /** The topic's last answer, if it was to this question and is still good. */
  recall<T>(topic: string, question: unknown, now = 0): T | undefined {
    const entry = this.#entries.get(topic);
    return entry && now < entry.until && equal(entry.question, question) ? (entry.answer as T) : undefined;
  }

  keep<T>(topic: string, question: unknown, answer: T, until = Number.POSITIVE_INFINITY): T {
    this.#entries.set(topic, { question, answer, until });
    return answer;
  }

  forget(topic: string): void {
    this.#entries.delete(topic);
  }
}

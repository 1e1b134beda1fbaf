import { UnsupportedTemplate } from "./errors.ts";

/** Bounds the work on a user's expressions. It counts and reads no clock, so `plan` and `run` stop at the same point. */
export class Budget {
  readonly #exceeded: string;
  readonly #paidFor = new Set<string>();
  #left: number;

  constructor(limit: number, exceeded: string) {
    this.#left = limit;
    this.#exceeded = exceeded;
  }

  spend(work: number): void {
    this.#left -= work;
    if (this.#left < 0) throw new UnsupportedTemplate(this.#exceeded);
  }

  /** For work whose result is kept, whether or not it happens to be kept already. */
  spendOnce(key: string, work: number): void {
    this.spend(this.#paidFor.has(key) ? 0 : work);
    this.#paidFor.add(key);
  }
}

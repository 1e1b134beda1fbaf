/** Something that a reconcile read, and that wakes it by changing. */
export class Topic {
  readonly #readers = new Set<Reader>();
  readonly #onUnread: (() => void) | undefined;

  /** `onUnread` lets the owner forget a topic that nobody follows any more. */
  constructor(onUnread?: () => void) {
    this.#onUnread = onUnread;
  }

  get isRead(): boolean {
    return this.#readers.size > 0;
  }

  add(reader: Reader): void {
    this.#readers.add(reader);
  }

  remove(reader: Reader): void {
    if (this.#readers.delete(reader) && this.#readers.size === 0) this.#onUnread?.();
  }

  changed(): void {
    for (const reader of this.#readers) reader.wake();
  }
}

export interface Reader {
  /** Asks to be woken when the topic changes. */
  follow(topic: Topic): void;
  wake(): void;
}

/** For reading a cache outside a reconcile. */
export const untracked: Reader = { follow() {}, wake() {} };

/** Thrown by a read whose data is still on its way. The reconcile runs again when it arrives. */
export class NotReady extends Error {
  override name = "NotReady";
}

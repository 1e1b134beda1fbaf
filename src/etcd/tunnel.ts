import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type ConnectionOptions, connect, type TLSSocket } from "node:tls";

/** Opens a byte stream, and gives up when the signal aborts. */
export type Dial = (signal: AbortSignal) => Promise<Duplex>;

/**
 * Runs `use` on a TLS connection through the stream. One deadline covers it all, and nothing stays open.
 * The socket is handed over and destroyed on turns of their own: Node.js 20 crashes if that happens inside its callbacks.
 */
export async function overTls<T>(
  dial: Dial,
  options: ConnectionOptions,
  milliseconds: number,
  use: (socket: TLSSocket) => T | Promise<T>,
): Promise<T> {
  const ending = new AbortController();
  const { signal } = ending;
  const { promise: failed, reject } = rejectable();
  const timer = setTimeout(() => reject(new Error(`no answer within ${milliseconds / 1000} s`)), milliseconds);
  const run = async (): Promise<T> => {
    const stream = (await dial(signal)).on("error", reject);
    stream.on("end", () => setImmediate(reject, new Error("the connection was closed")));
    if (signal.aborted) stream.destroy();
    signal.throwIfAborted();
    signal.addEventListener("abort", () => stream.destroy());
    const socket = connect({ ...options, socket: stream }).on("error", reject);
    signal.addEventListener("abort", () => socket.destroy());
    await once(socket, "secureConnect", { signal });
    await nextTurn(undefined, { signal });
    return use(socket);
  };
  try {
    return await Promise.race([failed, run()]);
  } finally {
    clearTimeout(timer);
    await nextTurn();
    ending.abort();
  }
}

function rejectable(): { promise: Promise<never>; reject: (error: Error) => void } {
  let reject = (_error: Error): void => {};
  const promise = new Promise<never>((_resolve, fail) => {
    reject = fail;
  });
  return { promise, reject };
}

import { once } from "node:events";
import type { Server } from "node:http";
import { InvalidArgumentError } from "commander";
import { InputError, messageOf } from "../../api/errors.ts";

export interface Address {
  /** Unset for every interface. */
  host?: string;
  port: number;
}

export function parseAddress(text: string): Address {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError("Give HOST:PORT, or :PORT for every interface.");
  return { host: host || undefined, port: Number(port) };
}

export const isLoopback = ({ host = "" }: Address): boolean => /^(localhost|::1|127(\.\d+){3})$/.test(host);

/** Listens until the signal aborts. */
export async function listen(server: Server, { host, port }: Address, signal: AbortSignal): Promise<void> {
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new InputError(messageOf(error));
  });
  const close = (): void => server.close().closeAllConnections();
  if (signal.aborted) close();
  else signal.addEventListener("abort", close);
}

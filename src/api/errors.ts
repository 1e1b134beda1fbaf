/** A fault in what the user gave us. The command line prints its message alone, with no stack trace. */
export class InputError extends Error {
  override name = "InputError";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

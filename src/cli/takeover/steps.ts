import { setTimeout as delay } from "node:timers/promises";
import { InputError } from "../../api/errors.ts";
import { counted } from "../../api/words.ts";

/** What both directions are made of. A step does nothing where it has been done, so a command can always be rerun. */
export interface Step {
  /** In the imperative: it is printed before the step, and by a dry run in place of it. */
  says: string;
  take(): Promise<unknown>;
}

export interface Options {
  /** How long each wait may last. */
  timeoutSeconds: number;
  dryRun?: boolean;
}

/** Asks until `obstacle` names none. */
export async function waitOut(obstacle: () => Promise<string | undefined>, { timeoutSeconds }: Options): Promise<void> {
  const deadline = Date.now() + timeoutSeconds * 1000;
  for (let found = await obstacle(); found; found = await obstacle()) {
    if (Date.now() > deadline) throw new InputError(`gave up after ${timeoutSeconds} s: ${found}`);
    await delay(500);
  }
}

const mostReasons = 20;

export function refuseIf(heading: string, reasons: string[]): void {
  if (reasons.length === 0) return;
  const more = reasons.length > mostReasons ? [`and ${counted(reasons.length - mostReasons, "other")}`] : [];
  throw new InputError([`${heading}:`, ...reasons.slice(0, mostReasons), ...more].join("\n  "));
}

import { secondsIn } from "../api/duration.ts";
import { InputError } from "../api/errors.ts";
import { parseQuantity } from "../disruption/quantity.ts";
import type { Assumptions } from "./result.ts";

const durations = ["provision", "delete", "inPlace", "podStart", "podStop"];
const sizes = ["cpu", "memory"];
const longestSeconds = 7 * 86_400;

function assumedSeconds(name: string, text: string): number {
  const seconds = /^(0|(\d+(\.\d+)?(h|m|s|ms))+)$/.test(text) ? secondsIn(text) : undefined;
  if (seconds !== undefined && seconds <= longestSeconds) return seconds;
  throw new InputError(
    `--assume ${name}=${text}: expected a duration with its unit, such as 90s, 3m or 1h30m, of at most 168h`,
  );
}

/** The values of `--assume`, each a list such as `provision=3m,cpu=8`. */
export function parseAssumptions(lists: readonly string[]): Partial<Assumptions> {
  const settings = lists.flatMap((list) => list.split(",")).filter((setting) => setting.trim() !== "");
  return Object.fromEntries(
    settings.map((setting) => {
      const [name = "", text = ""] = setting.split(/=(.*)/).map((part) => part.trim());
      if (durations.includes(name)) return [name, assumedSeconds(name, text)];
      if (!sizes.includes(name)) {
        throw new InputError(`--assume ${setting}: the assumptions are ${[...durations, ...sizes].join(", ")}`);
      }
      if (parseQuantity(text) > 0) return [name, text];
      throw new InputError(
        `--assume ${setting}: expected a quantity above 0, such as ${name === "cpu" ? "8 or 3500m" : "32Gi"}`,
      );
    }),
  );
}

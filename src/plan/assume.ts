import { InputError } from "../api/errors.ts";
import { parseQuantity } from "../disruption/quantity.ts";
import type { Assumptions } from "./result.ts";

const durations = ["provision", "delete", "inPlace", "podStart", "podStop"];
const sizes = ["cpu", "memory"];
const secondsPer: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 0.001 };
const longestSeconds = 7 * 86_400;

function secondsIn(name: string, text: string): number {
  const part = /(\d+(?:\.\d+)?)(h|ms|m|s)/g;
  const seconds = [...text.matchAll(part)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (secondsPer[unit] ?? 0),
    0,
  );
  if (text === "0" || (text !== "" && text.replace(part, "") === "" && seconds <= longestSeconds)) return seconds;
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
      if (durations.includes(name)) return [name, secondsIn(name, text)];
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

/** The functions that a rule may call beyond CEL's own: some of Kubernetes', and those that `meter.ts` writes in. */
import { createRequire } from "node:module";
import { isIP } from "node:net";
import type { Environment } from "@marcbachmann/cel-js";
import { isCidr } from "../../api/cidr.ts";
import { durationPattern } from "../../api/duration.ts";
import { equal } from "../../api/json.ts";
import { parseQuantity } from "../../disruption/quantity.ts";
import type { Budget } from "../../template/budget.ts";
import { isMatch } from "../../template/regex.ts";
import { isUrl, spendOn } from "../schema.ts";

/** The patterns that read durations and quantities are slow on long text. */
const longestAmount = 100;

class Quantity {
  readonly amount: number;

  constructor(text: string) {
    if (!isQuantity(text)) throw new Error("not a quantity");
    this.amount = parseQuantity(text);
  }
}

const isQuantity = (text: string): boolean =>
  text.length <= longestAmount && text === text.trim() && Number.isFinite(parseQuantity(text));

export const isDuration = (text: string): boolean => text.length <= longestAmount && durationPattern.test(text);

function checkedDuration(value: unknown): unknown {
  if (typeof value !== "string" || isDuration(value)) return value;
  throw new Error("not a duration");
}

type Ordered = bigint | number | string | Date;

const precedes = (a: Ordered, b: Ordered): boolean => a < b;

function withKubernetes(environment: Environment): Environment {
  return environment
    .registerFunction("duration(google.protobuf.Duration): google.protobuf.Duration", (value) => value)
    .registerFunction("timestamp(google.protobuf.Timestamp): google.protobuf.Timestamp", (value) => value)
    .registerFunction("isIP(string): bool", (text) => isIP(text) !== 0)
    .registerFunction("isCIDR(string): bool", isCidr)
    .registerFunction("isURL(string): bool", isUrl)
    .registerType("Quantity", Quantity)
    .registerFunction("isQuantity(string): bool", isQuantity)
    .registerFunction("quantity(string): Quantity", (text) => new Quantity(text))
    .registerFunction("Quantity.isLessThan(Quantity): bool", (a, b) => a.amount < b.amount)
    .registerFunction("Quantity.isGreaterThan(Quantity): bool", (a, b) => a.amount > b.amount)
    .registerFunction("Quantity.compareTo(Quantity): int", (a, b) => BigInt(Math.sign(a.amount - b.amount)))
    .registerFunction("Quantity.asApproximateFloat(): double", ({ amount }) => amount)
    .registerOperator("Quantity == Quantity", (a, b) => a.amount === b.amount)
    .registerFunction("list.isSorted(): bool", (items: Ordered[]) =>
      items.every((item, at) => !precedes(item, items[at - 1] ?? item)),
    )
    .registerFunction("list.min(): dyn", (items: Ordered[]) => items.reduce((a, b) => (precedes(b, a) ? b : a)))
    .registerFunction("list.max(): dyn", (items: Ordered[]) => items.reduce((a, b) => (precedes(a, b) ? b : a)))
    .registerFunction("list.sum(): dyn", (items: number[]) => (items.length > 0 ? items.reduce((a, b) => a + b) : 0n))
    .registerFunction("list.indexOf(dyn): int", (items: unknown[], wanted) =>
      BigInt(items.findIndex((item) => equal(item, wanted))),
    );
}

/** Loads the library. `budget` gives that of the evaluation under way. */
export function createEnvironment(budget: () => Budget): Environment {
  const library: typeof import("@marcbachmann/cel-js") = createRequire(import.meta.url)("@marcbachmann/cel-js");
  const paying = <T>(value: T, work: number): T => {
    budget().spend(work);
    return value;
  };
  const lengthOf = (value: { length?: number }): number => value.length ?? Object.keys(value).length;
  const join = (items: unknown[], separator = ""): string => {
    if (items.some((item) => typeof item !== "string")) throw new Error("not a list of strings");
    return paying(items, (items.length * separator.length) / 10).join(separator);
  };
  return withKubernetes(new library.Environment({ enableOptionalTypes: true, limits: { maxDepth: 1000 } }))
    .registerVariable("self", "dyn")
    .registerVariable("oldSelf", "dyn")
    .registerFunction("paid(T): T", (value) => {
      spendOn(value instanceof library.Optional ? value.orValue(null) : value, budget());
      return value;
    })
    .registerFunction("paidLength(T): T", (value) => paying(value, Array.isArray(value) ? 0 : lengthOf(value) / 10))
    .registerFunction("paidLoop(T, int): T", (range, steps) => paying(range, lengthOf(range) * Number(steps)))
    .registerFunction("list.paidJoin(): string", join)
    .registerFunction("list.paidJoin(string): string", join)
    .registerFunction("checkedDuration(T): T", checkedDuration)
    .registerFunction("string.matchesAsGo(string): bool", (text, pattern) => isMatch(pattern, text, budget()))
    .registerFunction("matchesAsGo(string, string): bool", (text, pattern) => isMatch(pattern, text, budget()));
}

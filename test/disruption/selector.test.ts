import { expect, test } from "vitest";
import { matchesSelector, selectorText } from "../../src/api/selector.ts";
import { amountOf } from "../../src/disruption/quantity.ts";
import { SelectorIndex } from "../../src/disruption/selector-index.ts";
import { chance } from "../support/workloads.ts";

const rule = (key: string, operator: string, ...values: string[]) => ({ key, operator, values });

test.each([
  ["an absent selector", undefined, false],
  ["an empty selector", {}, true],
  ["a label", { matchLabels: { app: "db" } }, true],
  ["another value", { matchLabels: { app: "web" } }, false],
  ["NotIn on a missing label", { matchExpressions: [rule("tier", "NotIn", "x")] }, true],
  ["In on a missing label", { matchExpressions: [rule("tier", "In", "x")] }, false],
  ["a label named like a method", { matchExpressions: [rule("constructor", "Exists")] }, false],
])("%s", (_name, selector, matches) => {
  expect(matchesSelector(selector, { app: "db" })).toBe(matches);
});

test("a selector's text is sorted by key", () => {
  const matchExpressions = [rule("d", "NotIn", "y", "x"), rule("a", "DoesNotExist"), rule("c", "Exists")];
  expect(selectorText({ matchLabels: { b: "1" }, matchExpressions })).toBe("!a,b=1,c,d notin (x,y)");
});

test("the index finds what trying every selector finds, through edits and removals", () => {
  const { below, pick, oneIn } = chance(1);
  const labels = () =>
    Object.fromEntries(["a", "b", "c"].filter(() => oneIn(2)).map((key) => [key, pick("1", "2", "")]));
  const index = new SelectorIndex<number>();
  const all = new Map<number, any>();
  for (let step = 0; step < 2000; step++) {
    const item = below(40);
    const expression = rule(pick("a", "b"), pick("In", "NotIn", "Exists", "DoesNotExist"), "1", pick("1", "2"));
    const selector = oneIn(10) ? undefined : { matchLabels: labels(), matchExpressions: oneIn(2) ? [expression] : [] };
    const namespace = pick("x", "y");
    index.set(item, namespace, selector);
    all.set(item, { namespace, selector });
    const probe = labels();
    const expected = [...all].filter(([, one]) => one.namespace === "x" && matchesSelector(one.selector, probe));
    expect(index.matching("x", probe).sort()).toEqual(expected.map(([key]) => key).sort());
  }
});

test.each([
  ["cpu", "100m", 100],
  ["cpu", 0.07, 70],
  ["cpu", "1.1", 1100],
  ["cpu", "1n", 1],
  ["memory", "1.5Gi", 1_610_612_736],
  ["memory", "129e6", 129_000_000],
  ["memory", "1E", 1e18],
  ["memory", "1GB", Number.NaN],
])("%s %s counts as %d", (resource, quantity, amount) => {
  expect(amountOf(resource, quantity)).toBe(amount);
});

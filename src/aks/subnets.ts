import { isIPv4 } from "node:net";
import { groupBy } from "../api/collections.ts";
import { InputError } from "../api/errors.ts";
import type { Finding } from "../api/finding.ts";
import { counted, listed, number } from "../api/words.ts";
import type { Bounds, Claim, NetworkMode, Range } from "./addresses.ts";
import { finding } from "./model.ts";
import { pathOf } from "./settings.ts";

/** Sets what pools claim against what their subnets hold. */

export interface SubnetPlan {
  name: string;
  role: Range["role"];
  networkMode: NetworkMode;
  pools: string[];
  /** The most that it can come to. */
  peakAddresses: number;
  usableAddresses?: number;
  /** In nodes, for each pool that surges. */
  largestSurge?: number;
}

/** Undefined for anything but an IPv4 range. `/24` alone will do. */
function addressesIn(prefix: string): number | undefined {
  const [, address, bits] = /^([\d.]*)\/(\d\d?)$/.exec(prefix) ?? [];
  return bits && Number(bits) <= 29 && (!address || isIPv4(address)) ? 2 ** (32 - Number(bits)) : undefined;
}

/** The values of `--subnet`, by the name before each; "" for one without. */
export function parseSubnets(options: readonly string[]): Map<string, string> {
  return new Map(
    options.map((option) => {
      const at = option.lastIndexOf("=");
      const prefix = option.slice(at + 1).trim();
      if (addressesIn(prefix)) return [option.slice(0, Math.max(0, at)), prefix];
      throw new InputError(
        `--subnet ${option}: expected an IPv4 range of /29 or larger, such as 10.0.0.0/24 or nodes=10.0.0.0/24`,
      );
    }),
  );
}

const namesOf = (claims: [Claim, ...Claim[]]): string[] => [
  claims[0].range.name,
  ...claims.flatMap(({ work, range }) => (range.role === "nodes" ? work.name : [])),
];

const sum = (all: (Bounds | undefined)[]): Bounds =>
  all.reduce<Bounds>((a, b) => [a[0] + (b?.[0] ?? 0), a[1] + (b?.[1] ?? 0)], [0, 0]);

const titleOf = ({ name, role }: SubnetPlan): string => `${role === "nodes" ? "Node subnet" : "Pod range"} ${name}`;

function shortage(plan: SubnetPlan, claims: Claim[], least: number): Finding[] {
  const { usableAddresses: usable, peakAddresses: most, largestSurge, networkMode } = plan;
  if (usable === undefined || most <= usable) return [];
  const objects = claims.filter(({ peak, resting }) => peak[1] > resting[1]).map(({ work }) => work.id);
  const surging = claims.filter(({ surge }) => surge).map(({ work }) => work.pool);
  const [pool] = surging;
  const has = `${titleOf(plan)} has ${number(usable)} usable addresses`;
  if (least > usable) {
    const ways = [
      pool && largestSurge && `lower \`${pathOf(pool, "upgrade_settings.max_surge")}\` to ${largestSurge}`,
      surging.length > 1 && "upgrade the pools one at a time",
      pool &&
        surging.some(({ isDefault }) => !isDefault) &&
        `use \`${pathOf({ ...pool, isDefault: false }, "upgrade_settings.max_unavailable")}\` instead of a surge on user pools`,
      "move a pool to a larger subnet",
    ].filter(Boolean);
    const fits =
      largestSurge === undefined
        ? ""
        : largestSurge
          ? ` The largest surge that fits is ${largestSurge}.`
          : " No surge fits.";
    const autoscaled = claims.some(({ work }) => work.settings.isAutoscaled)
      ? ", with autoscaled pools at their maximum as AKS counts them"
      : "";
    const message = `${has}, and the change needs ${least < most ? "at least " : ""}${number(least)}${autoscaled} (InsufficientSubnetSize).${fits}`;
    return [finding("blocker", "SubnetTooSmall", message, `To make it fit, ${ways.join("; or ")}.`, objects)];
  }
  const range = `${has}, and the change needs between ${number(least)} and ${number(most)}`;
  if (networkMode === "pod-subnet")
    return [
      finding(
        "warning",
        "SubnetMayFill",
        `${range}, depending on how many pods each node runs.`,
        "Check how many are free now.",
        objects,
      ),
    ];
  const [cause, fix] =
    networkMode === "unknown"
      ? [
          "the cluster's network mode, which the input does not give",
          "Pass `--network`, or add the cluster to the input.",
        ]
      : ["a pool's most pods per node, which is sensitive or not known", "Give `max_pods` a plain value."];
  return [finding("unknown", "SubnetMayFill", `${range}, depending on ${cause}.`, fix, objects)];
}

/** The ranges that the change takes addresses from. Pools that share one are taken to peak together. */
export function judgeSubnets(
  claims: Claim[],
  given: Map<string, string>,
): { subnets: SubnetPlan[]; findings: Finding[] } {
  const groups = [...groupBy(claims, ({ range }) => range.key).values()];
  const names = new Set(groups.flatMap(namesOf));
  for (const name of given.keys())
    if (name && !names.has(name))
      throw new InputError(`--subnet ${name}=…: the subnets and pools are ${listed([...names], 20)}`);
  const isOnly = groups.filter(([{ range }]) => range.role === "nodes").length === 1;

  const findings: Finding[] = [];
  const subnets = groups.flatMap((own): SubnetPlan[] => {
    if (!own.some(({ work, peak, resting }) => work.runs || peak[1] > resting[1])) return [];
    const { range } = own.at(-1) as Claim;
    const unnamed = range.role === "nodes" && (isOnly || range.prefixes.length === 0) ? given.get("") : undefined;
    const stated =
      namesOf(own)
        .map((name) => given.get(name))
        .find(Boolean) ?? unnamed;
    const sizes = (stated ? [stated] : range.prefixes).flatMap((prefix) => addressesIn(prefix) ?? []);
    const usable = sizes.length > 0 ? sizes.reduce((total, size) => total + size - range.reserved, 0) : undefined;
    const [least, most] = sum(own.map(({ peak }) => peak));
    const [, surged] = sum(own.map(({ surge }) => surge?.addresses));
    const [, perSurge] = sum(own.map(({ surge }) => surge?.perNode));
    const plan: SubnetPlan = {
      name: range.name,
      role: range.role,
      networkMode: (own.find(({ mode }) => mode === "unknown") ?? own[0]).mode,
      pools: own.map(({ work }) => work.id),
      peakAddresses: most,
      usableAddresses: usable,
      largestSurge:
        usable !== undefined && perSurge > 0 ? Math.max(0, Math.floor((usable - most + surged) / perSurge)) : undefined,
    };
    if (own.some(({ peak, resting }) => peak[1] > resting[1])) findings.push(...shortage(plan, own, least));
    return [plan];
  });
  return { subnets, findings };
}

export function subnetNote(plan: SubnetPlan): string {
  const { networkMode, peakAddresses, usableAddresses, largestSurge } = plan;
  const peak =
    networkMode === "unknown"
      ? `(network mode not given: see --network): at most ${number(peakAddresses)}`
      : `(${networkMode}): ${networkMode === "pod-subnet" && plan.role === "pods" ? "at most" : "peak"} ${number(peakAddresses)}`;
  if (usableAddresses === undefined) return `${titleOf(plan)} ${peak} addresses. Its size is not given: see --subnet.`;
  const surge =
    largestSurge === undefined
      ? ""
      : largestSurge > 0
        ? ` A surge of up to ${counted(largestSurge, "node")} a pool fits.`
        : " No surge is sure to fit.";
  return `${titleOf(plan)} ${peak} of ${number(usableAddresses)} addresses.${surge}`;
}

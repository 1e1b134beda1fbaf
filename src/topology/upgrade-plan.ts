/** Which versions the control plane and the workers pass through on their way to the topology's. */
import { compareVersions, minorsBetween, withPrefix } from "../api/kubernetes-version.ts";
import { Fault } from "./fault.ts";

export interface UpgradePlan {
  controlPlane: string[];
  workers: string[];
}

export interface Span {
  target: string;
  controlPlane: string;
  /** The oldest that any worker asks for. */
  workers: string | undefined;
}

/** How many minor versions a kubelet may be behind its API server. */
const maxSkew = 3;

export function spanOf(target: string, controlPlane: string, workers: string[]): Span {
  // Builds of one version have no order, but the control plane's is the newer.
  const rank = (version: string): number => Number(version === controlPlane) + 2 * Number(version === target);
  const sorted = workers.toSorted((a, b) => compareVersions(a, b) || rank(a) - rank(b));
  const newest = [controlPlane, ...sorted.slice(-1)].find((version) => compareVersions(version, target) > 0);
  if (newest) throw new Fault("InvalidUpgrade", `spec.topology.version: ${newest} cannot be downgraded to ${target}`);
  return { target, controlPlane, workers: sorted[0] };
}

export const isAtTarget = ({ target, controlPlane, workers = target }: Span): boolean =>
  controlPlane === target && workers === target;

export function checkListed(target: string, listed: string[] | undefined): void {
  if (!listed?.length || listed.map(withPrefix).includes(target)) return;
  throw new Fault("InvalidUpgrade", `spec.topology.version: ${target} is not among the class's kubernetesVersions`);
}

/** The last listed version of each minor on the way, and then the target. */
export function listedSteps({ target, controlPlane }: Span, listed: string[] = []): string[] {
  if (controlPlane === target) return [];
  checkListed(target, listed);
  const byMinor = new Map(listed.map((version) => [minorsBetween(controlPlane, version), withPrefix(version)]));
  const between = [...byMinor].filter(([ahead]) => ahead > 0 && ahead < minorsBetween(controlPlane, target));
  return [...between.sort(([a], [b]) => a - b).map(([, version]) => version), target];
}

function checkSteps(who: string, from: string, steps: string[], target: string, mostMinors: number): void {
  let last = from;
  const refuse = (problem: string): never => {
    throw new Fault("InvalidUpgrade", `spec.topology.version: ${who} ${problem}`);
  };
  for (const step of steps) {
    if (step === last || compareVersions(step, last) < 0) refuse(`cannot go from ${last} to ${step}`);
    if (minorsBetween(last, step) > mostMinors) refuse(`cannot skip minor versions from ${last} to ${step}`);
    last = step;
  }
  if (last !== target) refuse(`would stop at ${last}, short of ${target}`);
}

/** Checks a plan. Unless it says otherwise, workers move only when the skew forces them to, and at the end. */
export function completePlan(span: Span, controlPlane: string[], proposed: string[] = []): UpgradePlan {
  const { target, workers: oldest = target } = span;
  checkSteps("the control plane", span.controlPlane, controlPlane, target, 1);
  if (oldest === target) return { controlPlane, workers: [] };
  const stops = [span.controlPlane, ...controlPlane];
  const stray = proposed.find((step) => !stops.includes(step));
  if (stray) throw new Fault("InvalidUpgrade", `the workers' plan has ${stray}, which the control plane's lacks`);
  const workers = [...proposed];
  for (const [at, stop] of proposed.length > 0 ? [] : stops.entries()) {
    const next = stops[at + 1];
    if (!next || minorsBetween(workers.at(-1) ?? oldest, next) > maxSkew) workers.push(stop);
  }
  checkSteps("the workers", oldest, workers, target, maxSkew);
  return { controlPlane, workers };
}

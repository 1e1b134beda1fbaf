import { conditionOf, type Hold, rolloutHeld, type Verdict } from "../../api/conditions.ts";
import { messageOf } from "../../api/errors.ts";
import { equal } from "../../api/json.ts";
import { keyFor } from "../../api/object.ts";
import type { Kube } from "../../kube/client.ts";
import { failedWith } from "../../kube/port.ts";
import { versionOf } from "../../kube/store.ts";
import { NotReady } from "../../kube/topic.ts";
import { deadlinesOf } from "../../rollout/control-plane/change.ts";
import { decide } from "../../rollout/control-plane/decide.ts";
import { troubleOf } from "../../rollout/control-plane/quorum.ts";
import { hold, type Step, type View } from "../../rollout/control-plane/view.ts";
import { recheckMachines } from "../recheck.ts";
import { type Observation, reportOnMachines } from "./observe.ts";
import { machinesIn, type Plane } from "./plane.ts";
import { viewVerdicts, writeStatus } from "./status.ts";
import { partsNamed, takeStep } from "./steps.ts";
import { askAbout } from "./update.ts";
import { recordExpiry, updateAddons } from "./workload.ts";

const minute = 60_000;

/** Observes, decides, takes the one step, and reports. */
export async function advance(
  plane: Plane,
  workload: Kube | undefined,
  look: () => Promise<Observation>,
  certificates: Verdict,
): Promise<void> {
  const observation = await look();
  const { view } = observation;
  const step = await decideWithExtension(plane, view, async () => (await look()).view);
  if (step.kind === "delete" || step.kind === "update") await confirmMachines(plane);
  scheduleChecks(plane, view);
  await reportOnMachines(plane, observation, step);
  const verdicts = [...viewVerdicts(view), certificates];
  const repairs = [view.repair, ...view.members.map(({ replaces }) => replaces)].flatMap((repair) => repair ?? []);
  const report = (hold: Hold | undefined) =>
    writeStatus(plane, { verdicts, hold, initialized: view.initialized, repairs });
  let waitsFor: Hold | undefined = step.kind === "hold" ? step : undefined;
  try {
    await takeStep(plane, view, step, workload);
    if (step.kind === "settled" && workload) waitsFor = await updateAddons(plane, workload);
  } catch (error) {
    const routine = error instanceof NotReady || failedWith(error, 404, 409);
    if (!routine) await report({ reason: "StepFailed", message: messageOf(error).slice(0, 1024) });
    throw error;
  }
  await report(waitsFor);
  if (step.kind === "hold" || step.kind === "settled") await recordExpiries(plane, view);
}

/** Ends the pass unless the Machines are still those that it decided on. Their change has woken the next. */
async function confirmMachines({ pass, kube, namespace, cluster, machines }: Plane): Promise<void> {
  await recheckMachines(pass, namespace, cluster.name);
  const [seen, latest] = [machines.map(({ machine }) => machine), machinesIn(kube, keyFor(namespace, cluster.name))];
  if (!equal(seen.map(versionOf), latest.map(versionOf))) throw new NotReady("the machines have changed meanwhile");
}

/** An extension that cannot be asked stalls the rollout: it must never read as "replace". */
async function decideWithExtension(plane: Plane, view: View, lookAgain: () => Promise<View>): Promise<Step> {
  const step = decide(view);
  if (step.kind !== "ask") return step;
  try {
    const answer = await askAbout(plane, partsNamed(plane, step.machine));
    // An extension may take half a minute to answer. A window may have shut, and no later check of etcd is to come.
    plane.pass.refreshNow();
    const isStale = answer.uncovered.length === 0 || plane.pass.now - view.now > 1000;
    const next = decide({ ...(isStale ? await lookAgain() : view), answer });
    return next.kind === "update" && next.machine !== step.machine ? step : next;
  } catch (error) {
    if (error instanceof NotReady) throw error;
    plane.pass.checkAt(plane.pass.now + 10_000);
    return hold("ExtensionFailed", `Could not ask whether to update in place: ${messageOf(error).slice(0, 1024)}`);
  }
}

function scheduleChecks({ pass, ports, controlPlane, machines }: Plane, view: View): void {
  const deadlines = machines.flatMap(({ machine }) => deadlinesOf(controlPlane, machine, ports.engine));
  for (const { field, at } of deadlines.filter(({ at }) => at > view.now)) {
    // `after` is asked for once, so a plan waits for it. The others come round for ever.
    if (field === "after") pass.wakeAt(at);
    else pass.checkAt(at);
  }
  const { etcd, members } = view;
  const unsettled =
    etcd &&
    (etcd.peers.some(({ trouble }) => trouble) || members.some((member) => member.node && troubleOf(view, member)));
  const held = conditionOf(controlPlane, rolloutHeld);
  const isChronic = held?.status === "True" && Date.parse(held.lastTransitionTime) < pass.now - 30 * minute;
  pass.checkAt(pass.now + (!unsettled ? 10 * minute : isChronic ? minute : 5000));
}

async function recordExpiries(plane: Plane, { members }: View): Promise<void> {
  for (const { name, trouble, update, deletion } of members) {
    if (!trouble && !update && !deletion) await recordExpiry(plane, partsNamed(plane, name));
  }
}

// One seed is one whole run. Most are storms; one in ten compares engines, and one in ten holds `plan` to its word.
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { plan } from "../../src/plan/plan.ts";
import { minutes } from "../support/scenario.ts";
import { dice, randomIntent, randomSurroundings } from "./intent.ts";
import { movesOn, startStorm } from "./moves.ts";
import { checkConverged, checkHolds, comeToRest, hasArrived, mend, same } from "./rest.ts";
import { trace } from "./trace.ts";
import { Trial } from "./trial.ts";
import { witness } from "./witness.ts";

/** Throws if a promise is broken. `print` is given each line of a trace. */
export const runSeed = (seed, print?) => ([compareEngines, comparePlan][seed % 10] ?? storm)(seed, print);

async function begin(seed, print, roll, intent) {
  const surroundings = randomSurroundings(roll, intent);
  print?.(
    JSON.stringify({ ...intent, rules: intent.rules?.map(({ name }) => name), durations: surroundings.durations }),
  );
  const trial = await Trial.of(intent, { seed, ...surroundings });
  if (print) trace(trial, print);
  witness(trial);
  return { trial, surroundings, ...movesOn(trial, roll) };
}

async function storm(seed, print) {
  const roll = dice(seed);
  const { trial, make, changes, edits, mishaps } = await begin(seed, print, roll, randomIntent(roll));
  const abandonedNodes = new Set();
  trial.api.listen(
    kinds.Machine,
    (before, after) => !after && trial.isCutOff && abandonedNodes.add(before?.metadata.name),
  );

  const stopStorm = startStorm(trial, roll);
  if (roll.chance(0.2)) await trial.setBudgetShut(true);
  if (roll.chance(0.9)) await make(changes);
  for (let left = roll.between(0, 7); left > 0; left--) {
    await trial.advance(roll.between(1, roll.pick(5000, 100_000, 400_000)));
    await make(roll.pick(edits, edits, mishaps));
  }
  await trial.advance(minutes(roll.between(0, 15)));

  stopStorm();
  trial.note("the storm ends");
  await comeToRest(trial);
  checkHolds(trial);
  await mend(trial);
  await checkConverged(trial, abandonedNodes);
}

/** Under default settings the two engines differ only in order and time. */
async function compareEngines(seed, print) {
  const counts: object[] = [];
  for (const engine of ["rollwright", "cluster-api"]) {
    const roll = dice(seed);
    const { trial, make, changes } = await begin(seed, print, roll, {
      ...randomIntent(roll, { defaults: true }),
      engine,
    });
    await make(changes);
    await comeToRest(trial);
    await checkConverged(trial);
    const { created, deleted, updated } = trial.seen;
    counts.push({ created, deleted, updated });
    const isHarmless = trial.intent.rules && Object.values<any>(trial.intent.members).some(({ step }) => step > 0);
    if (isHarmless) same("machines that a harmless update added and deleted", [created, deleted], [0, 0]);
  }
  same("what rollwright did, against cluster-api", counts[0], counts[1]);
}

/** Plans an export of the fleet as it is now, with nothing more applied. */
function planExport(trial: Trial, { engine, rules, durations, workloads }) {
  // A real export's UIDs are not the ones that the plan's own store hands out.
  const withOtherUids = (objects) => JSON.parse(JSON.stringify(objects).replaceAll("-4000-8000-", "-4000-9000-"));
  const exported = ({ api }, ...only) =>
    withOtherUids((only.length > 0 ? only : api.kinds()).flatMap((kind) => api.all(kind)));
  const from = exported(trial);
  const owners = workloads.filter(({ kind }) => kind === "Deployment");
  const dump = [...owners, ...exported(trial.shop, k8s.Node, k8s.Pod, k8s.PodDisruptionBudget)];
  return plan({ from, to: from, workloads: dump, rules, engine, assumptions: durations, now: trial.now });
}

/** A plan made in the middle of a run never says that it completes when the run then stalls. */
async function comparePlan(seed, print) {
  const roll = dice(seed);
  const { trial, surroundings, make, changes, edits } = await begin(seed, print, roll, randomIntent(roll));
  if (roll.chance(0.3)) await trial.setBudgetShut(true);
  await make(changes);
  for (let left = roll.between(0, 3); left > 0; left--) {
    await trial.advance(roll.between(1, 200_000));
    await make(edits);
  }
  await trial.advance(roll.between(0, 300_000));
  const { outcome, findings } = await planExport(trial, surroundings);
  trial.note(
    `plan says ${outcome}: ${findings.map(({ severity, message }) => `\n  ${severity}: ${message}`).join("")}`,
  );
  await comeToRest(trial);
  checkHolds(trial);
  const stalled = Object.keys(trial.intent.members).filter((member) => !hasArrived(trial, member));
  if (outcome === "completes" || outcome === "unchanged") same(`plan says ${outcome}, and these stall`, stalled, []);
}

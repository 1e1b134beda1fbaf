// What users and bad luck do in the middle of a rollout. Each move says what it did, or nothing if it did not apply.
import { annotations } from "../../src/api/keys.ts";
import { timestamp } from "../../src/api/object.ts";
import { retry } from "../../src/cli/steering/actions.ts";
import { poolNames, randomStrategy, variants, versions } from "./intent.ts";
import type { Trial } from "./trial.ts";

export function movesOn(trial: Trial, roll) {
  const { between, chance, pick } = roll;
  const anyMember = () => pick(...Object.keys(trial.intent.members));
  const anyPool = () => pick(...poolNames(trial.intent));
  const other = (choices, current) => pick(...choices.filter((one) => one !== current));
  const set = async (name, field, value) => {
    await trial.want((members) => Object.assign(members[name], { [field]: value(members[name]) }));
    return `set ${field} of ${name} to ${JSON.stringify(trial.intent.members[name][field])}`;
  };
  const onMachine =
    (what, act, fits: (machine) => unknown = () => true) =>
    async () => {
      const machine = pick(...trial.machines().filter(fits));
      if (machine) await act(machine);
      return machine && `${what} ${machine.metadata.name}`;
    };

  /** A topology has one version, which only goes up. */
  const upgrade = async () => {
    if (!trial.intent.hasClass) return set(anyMember(), "version", ({ version }) => other(versions, version));
    const version = pick(...[...versions, "v1.34.1"].filter((one) => one > trial.intent.members.web.version));
    if (!version) return undefined;
    await trial.want((members) => Object.values(members).map((member: any) => Object.assign(member, { version })));
    return `upgrade the cluster to ${version}`;
  };
  const changes = [
    upgrade,
    () => set(anyMember(), "size", ({ size }) => other(variants, size)),
    () => set(anyMember(), "step", ({ step }) => other(variants, step)),
  ];

  const edits = [
    ...changes,
    async () => {
      const earlier = trial.history.at(-1)?.intent.members ?? {};
      await trial.want((members) => {
        for (const name in earlier)
          members[name] = { ...earlier[name], ...(trial.intent.hasClass && { version: members[name].version }) };
      });
      return "revert the last edit";
    },
    () => set(anyPool(), "replicas", () => between(0, 6)),
    () => {
      const { plane } = trial.intent.members;
      // A control plane that deletes first needs three machines.
      return plane && set("plane", "replicas", () => pick(3, 5, plane.rollout.strategy.rollingUpdate.maxSurge ? 1 : 3));
    },
    () => set(anyPool(), "rollout", ({ rollout }) => ({ ...rollout, strategy: randomStrategy(roll) })),
    () => set(anyPool(), "rollout", ({ rollout }) => ({ ...rollout, after: timestamp(trial.now) })),
    () => set(anyPool(), "labels", () => pick({ team: "a" }, { team: "b" }, undefined)),
    async () => {
      const pool = trial.poolOf(anyPool());
      await trial.patch(pool, { spec: { paused: !pool.spec.paused } });
      return `${pool.spec.paused ? "resume" : "pause"} ${pool.metadata.name}`;
    },
    async () => {
      await trial.setBudgetShut(!trial.lasting.budget);
      return `${trial.lasting.budget ? "shut" : "open"} the database's budget`;
    },
    async () => `retry: ${await retry(trial.api, trial.poolOf(anyPool()))}`,
    onMachine("delete", (machine) => trial.delete(machine)),
    onMachine("mark", (machine) =>
      trial.patch(machine, { metadata: { annotations: { [annotations.deleteMachine]: "" } } }),
    ),
  ];

  const { etcd, lasting } = trial;
  const etcdIsWhole = () =>
    etcd.members.size >= 3 && [...etcd.members.values()].every(({ name, isLearner }) => !isLearner && etcd.isUp(name));
  // A control-plane machine dies only when etcd can bear it, so that any loss of quorum is ours.
  const mayDie = (machine) => machine.status?.nodeRef && (trial.memberOf(machine) !== "plane" || etcdIsWhole());
  const kill = onMachine("kill", (machine) => trial.setAlive(machine, false), mayDie);
  /** The manager is blind for a while, and often misses a death. */
  const outage = (what, begin, end) => async () => {
    trial.note(`${what} begins`);
    await begin();
    await trial.advance(between(1000, 200_000));
    if (chance(0.5)) trial.note((await kill()) ?? "nothing dies");
    if (chance(0.5)) await make(edits);
    await trial.advance(between(1000, 400_000));
    await end();
    return `${what} ends`;
  };
  const pauseCluster = (paused) => () => trial.patch(trial.cluster, { spec: { paused } });
  /** The surest way to lose a quorum: one member dies, and someone deletes another. */
  const pincer = async () => {
    const [dying, deleted] = trial.machinesOf("plane").filter(mayDie);
    if (!deleted) return kill();
    trial.setAlive(dying, false);
    await trial.advance(between(1000, 60_000));
    await trial.delete(deleted);
    return `kill ${dying.metadata.name}, then delete ${deleted.metadata.name}`;
  };
  const mishaps = [
    kill,
    pincer,
    pincer,
    onMachine(
      "revive",
      (machine) => trial.setAlive(machine, true),
      ({ metadata }) => lasting.dead.has(metadata.name),
    ),
    outage(
      "a cut in the network",
      () => trial.setCutOff(true),
      () => trial.setCutOff(false),
    ),
    outage(
      "the manager's downtime",
      () => trial.faults.kill(),
      () => trial.faults.crash(),
    ),
    outage("the cluster's pause", pauseCluster(true), pauseCluster(null)),
  ];

  /** Makes one of these moves. */
  const make = async (moves) => {
    const did = await pick(...moves)();
    if (did) trial.note(did);
  };
  return { changes, edits, mishaps, make };
}

/** Starts the faults that strike single writes, calls and machines. Returns how to stop them. */
export function startStorm(trial: Trial, { chance, pick }) {
  const { faults, luck } = trial;
  let raging = true;
  const strike = (choices, what, ...fates) => {
    const odds = pick(...choices);
    return (subject?) => {
      const fate = raging && chance(odds) ? pick(...fates) : undefined;
      if (fate) trial.note(`fault: ${what(subject)} ${fate}`);
      return fate;
    };
  };
  const happens = (choices, what) => strike(choices, () => what, "(injected)");
  trial.setLag(pick(0, 0, 500, 35_000));
  faults.skips = () => chance(0.5);
  const write = ({ verb, object }) => `${verb} ${object.kind}/${object.metadata.name}`;
  const anywhere = strike([0, 0.01, 0.05], write, "crash", "crash", "lostReply", "conflict", "throttled");
  // The few writes that add or take a machine are the ones that count, so some storms aim one fault at them.
  const aimed = strike([0, 0.4], write, pick("crash", "lostReply", "lostReply", "throttled"));
  const isDecisive = ({ verb, object }) =>
    object.kind === "Machine" && (verb === "delete" || (!object.spec?.providerID && verb === "apply"));
  faults.fate = (one) => (isDecisive(one) ? aimed(one) : undefined) ?? anywhere(one);
  faults.hookFate = strike([0, 0.1, 0.5], String, "fails", "hangs", "slow", "lostReply");
  faults.losesEtcdReply = happens([0, 0.3], "etcd's reply is lost");
  luck.dud = happens([0, 0, 0.15], "a machine never boots");
  luck.failingUpdate = happens([0, 0, 0.15], "an update keeps failing");
  luck.blockingHook = happens([0, 0.5], "a lifecycle hook blocks");
  const learnerSeconds = pick(0, 0, 30, 400);
  trial.world.controlPlanes.learnerSeconds = () => learnerSeconds;
  return () => {
    raging = false;
  };
}

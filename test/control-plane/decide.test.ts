import fc from "fast-check";
import { expect, test } from "vitest";
import { decide } from "../../src/rollout/control-plane/decide.ts";

const rarely = (value) => fc.constantFrom(undefined, undefined, undefined, undefined, undefined, value);

const machine = fc.record({
  nodeless: rarely(true),
  trouble: rarely("a pod is not ready"),
  peer: fc.constantFrom(...Array(8).fill("voter"), "down", "learner", "absent"),
  change: fc.constantFrom(undefined, { cause: "spec.version", forced: false }),
  marked: rarely(true),
  failure: rarely({ since: 0, requested: false }),
  deletion: fc.constantFrom(...Array(12).fill(undefined), "draining", "held", "held"),
});

const views = fc
  .record({
    machines: fc.array(machine, { minLength: 1, maxLength: 6 }),
    replicas: fc.constantFrom(1, 3, 5),
    deletesFirst: fc.boolean(),
    answer: fc.record({ uncovered: fc.constantFrom([], ["machine.spec.version"]), affectsAvailability: fc.boolean() }),
  })
  .map(({ machines, replicas, deletesFirst, answer }): any => {
    const members = machines.map(({ nodeless, trouble, ...rest }, i) => ({
      ...rest,
      name: `m${i}`,
      node: nodeless ? undefined : `m${i}`,
      version: "v1.33.4",
      trouble: nodeless ? "it has no Node yet" : trouble,
      available: !nodeless && !trouble && rest.peer === "voter",
    }));
    const peers = members
      .filter(({ peer }) => peer !== "absent")
      .map(({ name, peer }) => ({
        id: name,
        name,
        isLearner: peer === "learner",
        trouble: peer === "voter" ? undefined : peer,
      }));
    const maxUnavailable = deletesFirst && replicas > 1 ? 1 : 0;
    return {
      now: 0,
      initialized: true,
      reachable: true,
      failureDomains: [],
      policy: { replicas, maxUnavailable, maxSurge: 1 - maxUnavailable, version: "v1.33.4", inPlace: "Prefer" },
      members,
      etcd: { peers, leader: hasQuorum(peers) ? peers.find(({ trouble }) => !trouble) : undefined },
      answer,
    };
  });

function hasQuorum(peers, down?) {
  const voters = peers.filter(({ isLearner }) => !isLearner);
  return voters.filter(({ name, trouble }) => !trouble && name !== down).length * 2 > voters.length;
}

test("whatever the state, no step costs etcd its quorum", () => {
  const taken = new Set();
  const check = (view) => {
    const { peers, leader } = view.etcd;
    const step: any = decide(view);
    const without = (name) => peers.filter((peer) => peer.name !== name);
    taken.add(step.kind);
    if (step.kind === "hold") return;
    expect(hasQuorum(peers)).toBe(true);
    if (step.kind === "create") expect(peers.filter(({ trouble }) => trouble)).toEqual([]);
    if (step.kind === "delete") expect(hasQuorum(without(step.machine))).toBe(true);
    if (step.kind === "release") expect(hasQuorum(peers, step.machine)).toBe(true);
    if (step.kind === "moveLeader") expect([step.from, step.to.trouble]).toEqual([leader, undefined]);
    if (step.kind === "update") expect(hasQuorum(peers, step.affectsAvailability && step.machine)).toBe(true);
    if (step.kind === "removePeer") {
      expect(hasQuorum(without(step.peer.name))).toBe(true);
      expect([leader, step.through]).not.toContain(step.peer);
      expect(view.members.find(({ name }) => name === step.peer.name).deletion).toBe("held");
    }
  };
  fc.assert(fc.property(views, check), { numRuns: Number(process.env.SEEDS ?? 20) * 250, seed: 5 });
  expect([...taken].sort()).toEqual([
    "create",
    "delete",
    "hold",
    "moveLeader",
    "release",
    "removePeer",
    "settled",
    "update",
  ]);
});

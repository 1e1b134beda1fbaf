import { expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { seededRandom } from "../../src/simulator/random.ts";
import { versionRule } from "../support/fleet.ts";
import { minutes } from "../support/scenario.ts";
import { deleteFirst, healthCheck, kubeadmCluster, PlaneScenario } from "./support.ts";

const upgrade = (s) => s.editPlane({ version: "v1.34.1" });

function expectConverged(s, replicas) {
  s.expectHealthy(replicas);
  const clones = s.api.kinds().filter(({ kind }) => kind === "TestMachine" || kind === "KubeadmConfig");
  for (const kind of clones)
    expect(
      s.api
        .all(kind)
        .map(({ metadata }) => metadata.name)
        .sort(),
    ).toEqual(s.names());
  expect(s.plane.metadata.annotations ?? {}).toEqual({});
}

test.each([
  { name: "a replacement", spec: { replicas: 1 }, act: upgrade, created: 1 },
  { name: "an update in place", spec: { replicas: 1 }, rules: versionRule(false), act: upgrade, created: 0 },
  { name: "a repair", spec: {}, act: (s) => s.kill(s.machine(s.etcd.leader)), created: 1 },
])("$name survives a crash after any write", { timeout: 120_000 }, async ({ spec, rules, act, created }) => {
  for (let at = 1; ; at++) {
    const s = await PlaneScenario.of([...kubeadmCluster(spec), healthCheck()], { rules });
    s.faults.fate = ({ count }) => (count === at ? "crash" : undefined);
    await act(s);
    await s.settle();
    expect(s.seen, `crash after write ${at}: ${s.faults.writes[at - 1]}`).toMatchObject({ created, deleted: created });
    expectConverged(s, s.plane.spec.replicas);
    if (s.faults.crashes === 0) return expect(at).toBeGreaterThan(5);
  }
});

const seeds = Array.from({ length: Number(process.env.SEEDS ?? 10) }, (_, i) => i + 1);

test.each(seeds)("no step costs quorum under seed %d", async (seed) => {
  const random = seededRandom(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const rules = pick(undefined, versionRule(true), versionRule(false));
  const s = await PlaneScenario.of(
    [...kubeadmCluster({ replicas: pick(3, 3, 5) }, pick({}, deleteFirst)), healthCheck()],
    { rules, seed },
  );
  s.setLag(pick(0, 2000, 35_000));
  s.faults.skips = () => random() < 0.5;
  s.faults.fate = () => (random() < 0.04 ? pick("crash", "lostReply", "conflict", "throttled") : undefined);
  const learnerSeconds = pick(0, 30, 600);
  s.world.controlPlanes.learnerSeconds = () => learnerSeconds;
  const recordChange = s.etcd.onChange!;
  s.etcd.onChange = (change, node) => {
    recordChange(change, node);
    if (random() < 0.3) throw new Error("injected loss of etcd's reply");
  };
  const isWhole = () =>
    s.etcd.members.size >= 3 &&
    [...s.etcd.members.values()].every(({ name, isLearner }) => !isLearner && s.etcd.isUp(name));
  const anyMachine = () => pick(...s.machines().filter(({ status }) => status?.nodeRef));
  const moves = [
    () => s.editPlane({ version: pick("v1.33.4", "v1.33.5", "v1.33.6") }),
    () => s.editPlane({ replicas: pick(3, 5) }),
    () => s.editPlane({ kubeadmConfigSpec: { preKubeadmCommands: [pick("a", "b")] } }),
    () => s.delete(anyMachine()),
    // A machine dies only when etcd can bear it, so that any loss of quorum is ours.
    () => isWhole() && s.kill(s.machine(pick(...s.etcd.members.keys()))),
  ];
  for (let round = 0; round < 5; round++) {
    await pick(...moves)();
    await s.advance(pick(1000, minutes(2), minutes(10)));
  }
  s.faults.fate = () => undefined;
  s.etcd.onChange = recordChange;
  await s.settle();
  await s.advance(minutes(30));
  await s.settle();
  expectConverged(s, s.plane.spec.replicas);
  expect(s.api.all(kinds.Machine).map(({ spec }) => spec.version)).toEqual(
    Array(s.plane.spec.replicas).fill(s.plane.spec.version),
  );
  expect(await s.writesAfterRestart()).toEqual([]);
});

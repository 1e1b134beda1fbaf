import { expect, test } from "vitest";
import { versionRule } from "../support/fleet.ts";
import { healthCheck, kubeadmCluster, PlaneScenario } from "./support.ts";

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
])("$name survives a crash after any write", { timeout: 600_000 }, async ({ spec, rules, act, created }) => {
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

test("a machine that cannot join is not blamed for the dead member that keeps it out", async () => {
  const s = await PlaneScenario.of(kubeadmCluster());
  const dead = s.machines().at(-1)!;
  await upgrade(s);
  await s.advance(10_000);
  s.kill(dead);
  await s.settle();
  expect(s.machines()).toHaveLength(4);
  expect(s.waitsFor?.message).toContain(dead.metadata.name);
});

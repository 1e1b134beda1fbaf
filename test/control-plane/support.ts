import { expect } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { controllerOf } from "../../src/api/object.ts";
import { Scenario } from "../support/scenario.ts";

export { healthCheck, kubeadmCluster } from "../support/fleet.ts";

export const deleteFirst = { rollout: { strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0 } } } };

/** A scenario that also checks, after every write and every change to etcd, that etcd has its quorum. */
export class PlaneScenario extends Scenario {
  /** Each change of membership or leader, as "verb node". */
  readonly etcdChanges: string[] = [];
  readonly quorumLosses: number[] = [];

  static async of(objects, { workloads = [], ...options }: any = {}) {
    const scenario = new PlaneScenario(options);
    await scenario.create(...objects);
    await scenario.settle();
    scenario.shop.workloads.load(workloads);
    await scenario.settle();
    scenario.reset();
    const { etcd, etcdChanges, quorumLosses } = scenario;
    const check = () => etcd.members.size > 0 && !etcd.hasQuorum && quorumLosses.push(scenario.seconds);
    for (const kind of scenario.api.kinds()) scenario.api.listen(kind, check);
    etcd.onChange = (change, node) => etcdChanges.push(`${change} ${node}`) && check();
    return scenario;
  }

  get etcd() {
    return this.world.controlPlanes.etcdOf("default", "shop");
  }

  get plane() {
    return this.api.peek(kinds.KubeadmControlPlane, "default", "shop")!;
  }

  get waitsFor() {
    return this.hold(this.plane as any);
  }

  editPlane(spec) {
    return this.patch(this.plane, { spec });
  }

  machine(name) {
    return this.api.peek(kinds.Machine, "default", name)!;
  }

  names() {
    return this.machines().map((machine) => machine.metadata.name);
  }

  kill(...machines) {
    for (const machine of machines) this.setNodeCondition(machine, "Ready", "Unknown");
  }

  expectHealthy(replicas) {
    expect(this.failures()).toEqual([]);
    expect(this.quorumLosses).toEqual([]);
    expect(this.waitsFor).toBeUndefined();
    expect(this.plane.status).toMatchObject({ replicas, availableReplicas: replicas, upToDateReplicas: replicas });
    expect(conditionOf(this.plane, "Available")?.status).toBe("True");
    const own = this.machines().filter((machine) => controllerOf(machine)?.kind === this.plane.kind);
    expect([...this.etcd.members.keys()].sort()).toEqual(own.map((machine) => machine.metadata.name));
  }
}

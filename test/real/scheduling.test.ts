import { afterAll, expect, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { Scheduler } from "../../src/disruption/fit/scheduler.ts";
import { selectorsOfVolume } from "../../src/disruption/fit/volumes.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";
import { chance, hostname, inParallel, node, pod } from "../support/workloads.ts";

const seed = Number(process.env.SEED ?? 1);
const cases = 200;

/** A volume with these labels, and the claim that is bound to it. */
function storageFor(name: string, labels: object) {
  const [accessModes, size] = [["ReadWriteOnce"], { storage: "1Gi" }];
  return [
    {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name, labels },
      spec: { accessModes, capacity: size, hostPath: { path: "/data" } },
    },
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name, namespace: "shop", annotations: { "pv.kubernetes.io/bind-completed": "yes" } },
      spec: { accessModes, resources: { requests: size }, volumeName: name },
    },
  ];
}

/** A few nodes with pods on them, and one more pod to place. Labels keep the cases apart. */
function makeCase(index: number) {
  const { below, pick, oneIn } = chance(seed, index);
  const id = `c${index}`;
  const maybe = <T>(odds: number, make: () => T) => (oneIn(odds) ? make() : undefined);
  const times = <T>(count: number, make: (at: number) => T) => Array.from({ length: count }, (_, at) => make(at));
  const term = () => ({
    topologyKey: pick(hostname, "zone"),
    labelSelector: { matchLabels: { case: id, role: pick("a", "b") } },
    matchLabelKeys: maybe(5, () => ["revision"]),
  });
  const required = (value: unknown) => ({ requiredDuringSchedulingIgnoredDuringExecution: value });
  const container = (name: string) => ({
    name,
    image: "app",
    resources: {
      requests: maybe(2, () => ({ cpu: pick("100m", "0.5", "1"), memory: pick("1Gi", "1G", "300Mi") })),
      limits: maybe(15, () => ({ "example.com/gpu": "1" })),
    },
  });
  const podNamed = (name: string, nodeName: string | undefined, spec: any) =>
    pod(`${id}-${name}`, nodeName, {
      metadata: { uid: undefined, labels: { case: id, role: pick("a", "b"), revision: pick("1", "2") } },
      containers: [
        {
          ...container("app"),
          ports: maybe(4, () => [{ containerPort: 80, hostPort: 80, protocol: pick("TCP", "UDP") }]),
        },
      ],
      initContainers: times(pick(0, 0, 1, 2), (at) => ({
        ...container(`init${at}`),
        restartPolicy: maybe(2, () => "Always"),
      })),
      ...spec,
    });
  const nodes = times(1 + below(4), (at) =>
    node(`${id}-n${at}`, {
      labels: { case: id, zone: oneIn(8) ? undefined : `${id}-${below(2)}`, size: String(below(3)) },
      size: {
        cpu: pick("2", "4"),
        memory: pick("3Gi", "8Gi"),
        pods: pick("2", "9", "9"),
        "example.com/gpu": maybe(2, () => "1"),
      },
      unschedulable: oneIn(8),
      taints: maybe(4, () => [
        { key: "team", value: pick("x", "y"), effect: pick("NoSchedule", "NoExecute", "PreferNoSchedule") },
      ]),
    }),
  );
  const bound = times(below(6), (at) =>
    podNamed(`p${at}`, pick(...nodes).metadata.name, {
      affinity: maybe(6, () => ({ podAntiAffinity: required([term()]) })),
    }),
  );
  const sizeRule = () => ({
    matchExpressions: [{ key: "size", operator: pick("In", "NotIn", "Gt", "Lt"), values: ["1"] }],
  });
  const probe = podNamed("probe", undefined, {
    nodeSelector: { case: id },
    tolerations: maybe(2, () => [
      pick<object>({ key: "team", value: "x" }, { key: "team", operator: "Exists", effect: "NoSchedule" }),
    ]),
    affinity: {
      nodeAffinity: maybe(4, () => required({ nodeSelectorTerms: times(1 + below(2), sizeRule) })),
      podAffinity: maybe(4, () => required(times(1 + below(2), term))),
      podAntiAffinity: maybe(4, () => required([term()])),
    },
    topologySpreadConstraints: maybe(2, () =>
      pick([hostname], ["zone"], [hostname, "zone"]).map((topologyKey) => ({
        ...term(),
        topologyKey,
        maxSkew: 1,
        whenUnsatisfiable: "DoNotSchedule",
        minDomains: maybe(4, () => 3),
        nodeTaintsPolicy: maybe(2, () => "Honor"),
      })),
    ),
  });
  const zoneKey = () => pick("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone");
  const storage = maybe(3, () => storageFor(id, { [zoneKey()]: pick("a", "b", "a__c") })) ?? [];
  if (storage.length > 0) {
    for (const { metadata } of nodes) metadata.labels[zoneKey()] = oneIn(5) ? undefined : pick("a", "b", "c");
    probe.spec.volumes = [{ name: "data", persistentVolumeClaim: { claimName: id } }];
  }
  return JSON.parse(JSON.stringify({ nodes, bound, probe, storage }));
}

/** The nodes on which we would let the probe run, each judged with the others full. */
function fitting({ nodes, bound, probe, storage: [volume] }: ReturnType<typeof makeCase>): string[] {
  return nodes.flatMap(({ metadata: { name } }) => {
    const scheduler = new Scheduler();
    if (volume) scheduler.demands.claims.set(`shop/${volume.metadata.name}`, selectorsOfVolume(volume));
    for (const one of nodes) {
      scheduler.setNode(
        one.metadata.name,
        one.metadata.name === name ? one : { ...one, status: { allocatable: { pods: 0 } } },
      );
    }
    for (const one of bound) scheduler.add({ pod: one, demand: scheduler.demands.of(one) });
    return scheduler.find(scheduler.demands.of(probe))?.name ?? [];
  });
}

describeWith(["etcd", "kube-apiserver", "kube-scheduler", "kubectl"], `random nodes and pods, seed ${seed}`, () => {
  let server: ApiServer;
  afterAll(() => server?.close());

  test("a pod fits where the real scheduler puts it, and nowhere when that finds no node", async () => {
    server = await startApiServer();
    const { api } = server;
    const all = Array.from({ length: cases }, (_, index) => makeCase(index));
    await server.kubectl(["create", "namespace", "shop"]);
    await inParallel(all, async ({ nodes, bound, probe, storage }) => {
      for (const one of nodes) {
        // Admission taints a new Node as not ready, and no node controller runs here to mend that or mark a cordon.
        const cordon = one.spec.unschedulable
          ? [{ key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }]
          : [];
        await api.patch(await api.create(one), { spec: { taints: [...(one.spec.taints ?? []), ...cordon] } });
      }
      for (const one of [...storage, ...bound, probe]) await api.create(one);
    });
    await server.controlPlane.start("kube-scheduler");
    const placed = await eventually(async () => {
      const probes = (await api.list(k8s.Pod)).filter(({ metadata }) => metadata.name.endsWith("probe"));
      expect(probes.filter((probe) => !conditionOf(probe, "PodScheduled"))).toHaveLength(0);
      return new Map(probes.map(({ metadata, spec }) => [metadata.name, spec?.nodeName]));
    });
    const verdicts = all.map((one) => ({
      probe: one.probe.metadata.name,
      real: placed.get(one.probe.metadata.name),
      ours: fitting(one),
    }));
    expect(verdicts.filter(({ real, ours }) => (real ? !ours.includes(real) : ours.length > 0))).toEqual([]);
    for (const outcome of [true, false])
      expect(verdicts.filter(({ real }) => !!real === outcome).length).toBeGreaterThan(cases / 5);
  });
});

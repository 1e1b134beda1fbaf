/** Plans built by hand, so that reports can be tested at sizes and with names that would be slow or hard to simulate. */

export const poolPlan = (name: string, fields = {}): any => ({
  kind: "MachineDeployment",
  namespace: "default",
  name,
  cluster: "shop",
  outcome: "completes",
  replicas: 3,
  maxSurge: 1,
  maxUnavailable: 0,
  created: 3,
  deleted: 3,
  updatedInPlace: 0,
  updatedHarmlessly: 0,
  peakMachines: 4,
  minAvailable: 3,
  evictions: 0,
  startSeconds: 0,
  durationSeconds: 810,
  causes: [{ path: "spec.template.spec.version", from: "v1.33.4", to: "v1.34.1" }],
  ...fields,
});

const sized = (replicas: number) => ({
  replicas,
  created: replicas,
  deleted: replicas,
  peakMachines: replicas + 1,
  minAvailable: replicas,
  durationSeconds: replicas * 270,
});

/** Each machine replaced in turn, with a surge of one. */
const timelineOf = ({ kind, namespace, name, replicas, created }) =>
  Array.from({ length: created }, (_, index) =>
    [
      [0, "new", "creating", 1, 0],
      [180, "new", "available", 1, 1],
      [180, "old", "deleting", 1, 0],
      [180, "old", "draining", 1, 0],
      [210, "old", "drained", 1, 0],
      [270, "old", "deleted", 0, 0],
    ].map(([at, age, event, extra, spare]) => ({
      atSeconds: index * 270 + Number(at),
      pool: `${kind}/${namespace}/${name}`,
      machine: `${name}-${age}-${index}`,
      event,
      machines: replicas + extra,
      available: replicas + spare,
    })),
  ).flat();

export const planOf = (pools: any[], fields = {}): any => ({
  engine: "rollwright",
  outcome: "completes",
  durationSeconds: Math.max(...pools.map((pool) => pool.durationSeconds)),
  assumptions: { provision: 180, delete: 60, inPlace: 90, podStart: 10, podStop: 5 },
  fleet: { peakExtraMachines: pools.length, peakUnavailableMachines: 0 },
  pools,
  findings: [],
  timeline: pools.flatMap(timelineOf),
  ...fields,
});

const hostile =
  '"><img src=x onerror=alert(1)></title><script>alert(1)</script> | [a](https://example.com) @team #1 `x` ``\n# h \u001b[2J\u009b\u202e';

export const hostilePlan = planOf(
  [
    poolPlan(hostile, {
      cluster: hostile,
      causes: [{ path: hostile, from: hostile, to: { hostile }, source: hostile }],
    }),
    poolPlan("other"),
    poolPlan(hostile, { namespace: hostile, outcome: "unchanged" }),
  ],
  {
    notes: [hostile],
    findings: [{ severity: "warning", code: "Odd", message: hostile, fix: hostile, objects: [hostile] }],
  },
);

export const hugePlan = planOf([poolPlan("web", sized(5000))]);

/** Two kinds of cluster, in many sizes. */
export const fleetPlan = planOf(
  Array.from({ length: 1000 }, (_, index) =>
    poolPlan(`c${index}-md`, {
      ...sized(2 + (index % 5)),
      cluster: `c${index}`,
      causes: [
        {
          path: "infrastructureMachine.spec.image",
          from: `a${index % 2}`,
          to: "b",
          source: index < 900 ? "variable image" : "patch gpu",
        },
      ],
    }),
  ),
);

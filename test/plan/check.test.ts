import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { mergePatch } from "../../src/api/json.ts";
import { check } from "../../src/plan/check/check.ts";
import { checkReports } from "../../src/plan/check/report.ts";
import { rollwright } from "../support/cli.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { apartOver, asks, budget, custom, hostname, node, nodes, pod, volume, workload } from "../support/workloads.ts";

const web = (replicas: number | undefined, spec = {}) => workload("Deployment", "web", replicas, spec);
const oneAtATime = budget("web", { maxUnavailable: 1 });
const podsOf = (owner: any, count: number, options = {}) =>
  Array.from({ length: count }, (_, i) => pod(`web-${i}`, `n${i}`, { owner, ...options }));
const onThree = (...objects: any[]) => check([...nodes(3), ...objects]);
const codes = ({ findings }: any) => findings.map(({ severity, code }: any) => `${severity} ${code}`);
const verdicts = (result: any) => result.nodes.map(({ verdict }: any) => verdict);
const answers = (result: any) => [...new Set(result.pods.map(({ eviction }: any) => eviction))];
const run = (objects: any[], ...args: string[]) =>
  rollwright(["check", "--workloads", "-", ...args], {
    stdin: JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }),
  });

describeWith(["corpus"], "a real dump", () => {
  test("gives every number and answer that Kubernetes gave", async () => {
    const real = JSON.parse(readFileSync(corpus("evictions/answers.json"), "utf8"));
    const { code, stdout } = await rollwright([
      "check",
      "--workloads",
      corpus("evictions/workloads.json"),
      "-o",
      "json",
    ]);
    const { budgets, pods } = JSON.parse(stdout);
    expect(code).toBe(2);
    expect(
      Object.fromEntries(budgets.map(({ namespace, name, ...numbers }: any) => [`${namespace}/${name}`, numbers])),
    ).toEqual(real.budgets);
    expect(
      Object.fromEntries(pods.map(({ namespace, name, eviction }: any) => [`${namespace}/${name}`, eviction])),
    ).toEqual(real.evictions);
  });
});

describe("R13: a dropped zero", () => {
  test.each([
    [{ maxUnavailable: 0 }, { expectedPods: 3, disruptionsAllowed: 0 }, 429, ["blocker BudgetNeverOpens"]],
    [{ minAvailable: 0 }, { expectedPods: 3, disruptionsAllowed: 3 }, 201, []],
    [{}, { expectedPods: 0, disruptionsAllowed: 0 }, 429, ["blocker BudgetWithoutLimit"]],
  ])("%j", (spec, numbers, answer, found) => {
    const result = onThree(web(3), budget("web", spec));
    expect(result.budgets).toMatchObject([numbers]);
    expect([answers(result), codes(result)]).toEqual([[answer], found]);
  });

  test.each([
    [{ minAvailable: 1, maxUnavailable: 0 }, "maxUnavailable"],
    [{ minAvailable: -1 }, "spec.minAvailable"],
    [{ maxUnavailable: "0" }, "spec.maxUnavailable"],
  ])("%j is bad input", async (spec, field) => {
    const { code, stderr } = await run([web(3), budget("web", spec)]);
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`standard input.*PodDisruptionBudget/shop/web.*${field}`));
  });
});

describe("R14: a reasonable-looking budget", () => {
  const [runner, definition] = custom("Runner", "web", 3, false);

  test.each([{ maxUnavailable: 1 }, { minAvailable: "50%" }])(
    "%j fails to sync under an owner without scale",
    (spec) => {
      const result = onThree(runner, definition, ...podsOf(runner, 3), budget("web", spec));
      expect(result.budgets).toMatchObject([{ reason: "SyncFailed", disruptionsAllowed: 0 }]);
      expect(result.findings).toMatchObject([
        { code: "OwnerWithoutScale", permanent: true, message: expect.stringContaining("Runner") },
      ]);
    },
  );

  test("a whole-number minAvailable needs no scale", () => {
    const result = onThree(runner, definition, ...podsOf(runner, 3), budget("web", { minAvailable: 2 }));
    expect(result).toMatchObject({ outcome: "drainable", budgets: [{ disruptionsAllowed: 1 }] });
  });

  test("a finished Job's pod under the same selector is named as the cause", () => {
    const done = pod("web-migrate", "n0", { owner: workload("Job", "migrate", undefined), phase: "Succeeded" });
    expect(onThree(web(3), done, oneAtATime).findings[0]?.fix).toContain("leave the pods of Job/shop/migrate out");
  });

  test("two generous budgets answer 500, and both are named", () => {
    const result = onThree(
      web(1),
      budget("web", { minAvailable: 0 }, "a"),
      budget("web", { maxUnavailable: "100%" }, "b"),
    );
    expect(answers(result)).toEqual([500]);
    expect(result.findings).toMatchObject([{ permanent: true, message: expect.stringContaining("shop/a and shop/b") }]);
  });
});

test("every fix that is offered for a budget that never opens does open it", () => {
  const values = [0, 1, 2, 5, "0%", "34%", "67%", "80%", "99%", "100%"];
  let tried = 0;
  for (const spec of values.flatMap((value) => [{ minAvailable: value }, { maxUnavailable: value }])) {
    for (const replicas of [1, 2, 3, 4]) {
      const { findings, budgets } = onThree(web(replicas), budget("web", spec));
      expect(findings.some(({ permanent }) => permanent)).toBe(budgets[0]?.disruptionsAllowed === 0);
      const [, field, value] = /with `(\w+): (\d+)`/.exec(findings[0]?.fix ?? "") ?? [];
      const [, more] = /to (\d+) replicas/.exec(findings[0]?.fix ?? "") ?? [];
      if (field) expect(onThree(web(replicas), budget("web", { [field]: Number(value) })).outcome).toBe("drainable");
      if (!more) continue;
      const outcomes = [-1, 0].map((less) => onThree(web(Number(more) + less), budget("web", spec)).outcome);
      expect(outcomes).toEqual(["blocked", "drainable"]);
      tried++;
    }
  }
  expect(tried).toBeGreaterThan(10);
});

test("a budget that selects only an owner's leader never opens", () => {
  const set = workload("StatefulSet", "db", 2);
  const result = onThree(
    set,
    pod("leader-0", "n0", { owner: set }),
    pod("db-1", "n1", { owner: set }),
    budget("leader", { minAvailable: 1 }),
  );
  expect([codes(result), verdicts(result)]).toEqual([
    ["blocker BudgetNeverOpens"],
    ["blocked", "drainable", "drainable"],
  ]);
  expect(result.findings[0]?.fix).not.toContain("Scale");
});

test("an unready pod is a passing obstacle to its siblings' nodes only", () => {
  const owner = workload("ReplicaSet", "web", 3);
  const crashing = pod("web-2", "n2", { owner, ready: false });
  crashing.status.containerStatuses = [{ state: { waiting: { reason: "CrashLoopBackOff" } } }];
  const result = onThree(owner, ...podsOf(owner, 2), crashing, oneAtATime);
  expect(verdicts(result)).toEqual(["waits", "waits", "drainable"]);
  expect(result.findings).toMatchObject([
    { permanent: false, message: expect.stringContaining("web-2 (CrashLoopBackOff)") },
  ]);
});

test("a closed budget over pods that a drain skips is in nobody's way", () => {
  expect(onThree(workload("DaemonSet", "web", undefined), budget("web", { maxUnavailable: 0 })).outcome).toBe(
    "drainable",
  );
});

test("a manifest without replicas has as many as its autoscaler's minimum", () => {
  const spec = { minReplicas: 2, scaleTargetRef: { kind: "Deployment", name: "web" } };
  const autoscaler = {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web", namespace: "shop" },
    spec,
  };
  const guarded = [web(undefined), budget("web", { minAvailable: 1 })];
  expect([onThree(...guarded).outcome, onThree(...guarded, autoscaler).outcome]).toEqual(["blocked", "drainable"]);
});

describe("pods that fit nowhere else", () => {
  const apart = web(3, apartOver(hostname, "web"));

  test("block when their budget runs out, and only warn when it does not", () => {
    expect(codes(onThree(apart, oneAtATime))).toEqual(["blocker PodFitsNowhere"]);
    expect(codes(onThree(apart))).toEqual(["warning PodFitsNowhere"]);
    expect(codes(onThree(node("spare"), apart, oneAtATime))).toEqual([]);
  });

  test("a node's pods compete for the same room", () => {
    const owner = workload("ReplicaSet", "web", 2);
    const pods = ["web-a", "web-b"].map((name) => pod(name, "n0", { owner, ...asks({ cpu: 2 }) }));
    const withSpare = (cpu: number) => verdicts(check([node("n0"), node("n1", { size: { cpu } }), owner, ...pods]))[0];
    expect([withSpare(3), withSpare(4)]).toEqual(["needsRoom", "drainable"]);
  });

  describe("with a volume", () => {
    const owner = workload("StatefulSet", "web", 2);
    const pods = [0, 1].map((i) =>
      pod(`web-${i}`, `n${i}`, {
        owner,
        volumes: [{ name: "data", persistentVolumeClaim: { claimName: `data-${i}` } }],
      }),
    );
    const volumes = (values: (i: number) => string[]) =>
      [0, 1].map((i) => volume(i, { key: hostname, values: values(i) }));

    test.each([
      ["on one node", volumes((i) => [`n${i}`]), ["blocker PodFitsNowhere"]],
      ["that another node can use", volumes((i) => [`n${i}`, "n2"]), []],
      ["that is not in the input", [], ["unknown VolumeUnknown"]],
    ])("%s", (_name, given, found) => {
      expect(codes(onThree(owner, ...pods, ...given, oneAtATime))).toEqual(found);
    });

    test.each([
      ["a", ["blocker PodFitsNowhere"]],
      ["a__b", []],
    ])("whose zone label is %s", (zones, found) => {
      const zone = (value: string) => ({ "topology.kubernetes.io/zone": value });
      const nodes = ["a", "b", "b"].map((value, i) => node(`n${i}`, { labels: zone(value) }));
      const labelled = [zones, "b"].map((value, i) => volume(i, undefined, zone(value)));
      expect(codes(check([...nodes, owner, ...pods, ...labelled, oneAtATime]))).toEqual(found);
    });
  });
});

test("ownerless pods and emptyDir data are warnings, until the pods use up a budget on one node", () => {
  const scratch = web(1, { volumes: [{ name: "cache", emptyDir: {} }] });
  expect(codes(onThree(scratch, pod("lone", "n0")))).toEqual(["warning EmptyDirData", "warning OwnerlessPods"]);
  const together = onThree(pod("web-a", "n0"), pod("web-b", "n0"), budget("web", { minAvailable: 1 }));
  expect([codes(together)[0], verdicts(together)[0]]).toEqual(["blocker PodsNotReplaced", "blocked"]);
});

describe("missing context", () => {
  const orphans = podsOf(workload("ReplicaSet", "web", 3), 3);
  const reported = (status: object) => ({
    ...oneAtATime,
    metadata: { ...oneAtATime.metadata, generation: 1 },
    status: { observedGeneration: 1, ...status },
  });

  test.each([{ maxUnavailable: 1 }, { minAvailable: "80%" }])("an absent owner leaves %j unknown", (spec) => {
    const result = onThree(...orphans, budget("web", spec));
    expect([result.outcome, answers(result), result.budgets[0]?.reason]).toEqual(["unknown", [null], "Unknown"]);
  });

  test("but not a budget that allows nothing at any scale", () => {
    expect(codes(onThree(...orphans, budget("web", { maxUnavailable: 0 })))).toEqual(["blocker BudgetNeverOpens"]);
  });

  test("the budget's status gives the scale", () => {
    expect(onThree(...orphans, reported({ expectedPods: 3 })).outcome).toBe("drainable");
    expect(onThree(...orphans, reported({ expectedPods: 4 })).findings).toMatchObject([
      { code: "MissingPods", permanent: false },
    ]);
  });

  test("a budget whose pods were left out is unknown", () => {
    expect(codes(onThree(reported({ currentHealthy: 3 })))).toContain("unknown BudgetMatchesNothing");
  });

  test("without Nodes, budgets are still judged", () => {
    expect(codes(check([web(1), budget("web", { minAvailable: 1 })]))).toEqual([
      "blocker BudgetNeverOpens",
      "warning NodesUnknown",
    ]);
  });

  test("input with nothing to judge, or with absurdly much, is refused", () => {
    expect(() => check([web(0)])).toThrow("nothing to check");
    expect(() => check([web(1)], { namespace: "shpo" })).toThrow("shpo has no pods");
    expect(() => check([web(2e9)])).toThrow("Deployment/shop/web: the manifests ask for more than");
  });
});

test.each([
  [0, [web(2), oneAtATime]],
  [3, [web(2, { schedulerName: "volcano" }), oneAtATime]],
])("the exit code is %d", async (code, objects) => {
  expect(await run([...nodes(3), ...objects])).toMatchObject({ code, stderr: "" });
});

test("the text says what is in the way, and names stay text in every format", () => {
  expect(checkReports.text(check([...nodes(2), web(1), budget("web", { minAvailable: 1 })]))).toMatchInlineSnapshot(`
    "Blocked. 1 blocker: 1 permanent, 0 passing. 1 of 2 nodes clear. Checked 2 nodes, 1 pod and 1 budget.

    Node  Drain      Pods  In the way
    n0    blocked    1     budget shop/web
    n1    drainable  0

    Blocker (BudgetNeverOpens, permanent): PodDisruptionBudget shop/web never lets pod shop/web-00000 of Deployment/shop/web be evicted: \`minAvailable: 1\` needs 1 healthy pod, and there is only one replica.
      Objects  PodDisruptionBudget/shop/web, Deployment/shop/web and Pod/shop/web-00000
      Fix      Scale Deployment/shop/web to 2 replicas, or in the budget replace \`minAvailable: 1\` with \`maxUnavailable: 1\`.
    "
  `);
  const hostile = check([node("<img src=x>\u001b[2J|"), web(1), budget("web", {}, "[a](b)<script>")]);
  for (const render of Object.values(checkReports)) expect(render(hostile)).not.toContain("\u001b");
  for (const render of [checkReports.html, checkReports.markdown]) expect(render(hostile)).not.toMatch(/<img|<script/);
});

test("a StatefulSet that starts its pods in order recreates none behind an unready one", () => {
  const judged = (podManagementPolicy: string) => {
    const owner = workload("StatefulSet", "web", 3);
    owner.spec.podManagementPolicy = podManagementPolicy;
    const pods = [pod("web-0", "n0", { owner, ready: false }), ...podsOf(owner, 3).slice(1)];
    return codes(onThree(owner, ...pods, budget("web", { maxUnavailable: 2 })));
  };
  expect([judged("OrderedReady"), judged("Parallel")]).toEqual([["blocker StatefulSetStalled"], []]);
});

test("a CronJob whose pods will share a budget is a warning before it has run", () => {
  const cronJob = { ...workload("Job", "nightly", undefined), kind: "CronJob", spec: { jobTemplate: web(undefined) } };
  expect(codes(onThree(web(2), oneAtATime, cronJob))).toEqual(["warning BudgetMatchesCronJob"]);
  expect(codes(onThree(web(2), budget("web", { minAvailable: 1 }), cronJob))).toEqual([]);
});

test("a budget that a chart left without a namespace does not pass for one that guards nothing", () => {
  const stray = { ...budget("web", { maxUnavailable: 0 }), metadata: { name: "web", namespace: "default" } };
  expect(onThree(web(2), stray).findings).toMatchObject([
    { severity: "unknown", fix: expect.stringContaining("`-n shop`") },
  ]);
});

describe("manifests", () => {
  const blockers = (...objects: any[]) => codes(check(objects)).filter((code: string) => !code.startsWith("warning"));
  const beside = (kind: string, annotations = {}, spec = {}) =>
    mergePatch(workload(kind, "web", undefined), { metadata: { annotations }, spec });
  const atLeastOne = budget("web", { minAvailable: 1 });
  const helm = (hook: string, policy?: string) => ({ "helm.sh/hook": hook, "helm.sh/hook-delete-policy": policy });

  test.each([helm("test"), helm("post-install"), { "argocd.argoproj.io/hook": "PreSync" }])(
    "a hook with %j is not a replica",
    (annotations) => {
      const hookPod = {
        ...pod("web-test", undefined, { metadata: { annotations, uid: undefined } }),
        status: undefined,
      };
      for (const hook of [hookPod, beside("Job", annotations)])
        expect(blockers(web(1), atLeastOne, hook)).toEqual(["blocker BudgetNeverOpens"]);
    },
  );

  test.each([
    [helm("pre-install, pre-upgrade"), {}, ["blocker OwnerWithoutScale"]],
    [helm("pre-upgrade", "before-hook-creation,hook-succeeded"), {}, []],
    [helm("pre-upgrade"), { ttlSecondsAfterFinished: 0 }, []],
    [helm("pre-delete"), {}, []],
    [{ "argocd.argoproj.io/hook": "Sync", "argocd.argoproj.io/hook-delete-policy": "HookSucceeded" }, {}, []],
  ])("a Job with %j and %j breaks a budget only if its pod stays", (annotations, spec, found) => {
    expect(blockers(web(3), oneAtATime, beside("Job", annotations, spec))).toEqual(found);
  });

  test("a DaemonSet's pods count without Nodes too", () => {
    expect(blockers(web(3), oneAtATime, beside("DaemonSet"))).toEqual(["blocker OwnerWithoutScale"]);
  });

  test("a custom workload without replicas has one pod, or its autoscaler's minimum", () => {
    const rollout = { ...web(undefined), apiVersion: "argoproj.io/v1alpha1", kind: "Rollout" };
    const spec = { scaleTargetRef: { kind: "Rollout", name: "web" }, minReplicas: 2 };
    const autoscaler = { ...rollout, apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", spec };
    expect(blockers(rollout, atLeastOne)).toEqual(["blocker BudgetNeverOpens"]);
    expect(check([rollout, autoscaler, atLeastOne]).budgets).toMatchObject([{ disruptionsAllowed: 1 }]);
  });

  test("a template that names its node is not taken to move", () => {
    expect(blockers(...nodes(2), web(2, { nodeName: "n0" }), oneAtATime)).toEqual(["unknown PlacementUnknown"]);
  });

  test("one with an empty status has pods beside a dump's", () => {
    expect(blockers(pod("db-0", "n0"), { ...web(1), status: {} }, atLeastOne)).toEqual(["blocker BudgetNeverOpens"]);
  });

  test("are not taken for healthy against their budget's own status", () => {
    const status = {
      observedGeneration: 1,
      expectedPods: 3,
      desiredHealthy: 2,
      currentHealthy: 2,
      disruptionsAllowed: 0,
    };
    expect(blockers(web(3), { ...oneAtATime, status })).toEqual(["unknown PodsNotDumped"]);
  });
});

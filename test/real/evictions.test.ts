import { afterAll, beforeAll, expect, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { keyOf } from "../../src/api/object.ts";
import { evictionVerdict } from "../../src/disruption/eviction.ts";
import { SelectorIndex } from "../../src/disruption/selector-index.ts";
import { check } from "../../src/plan/check/check.ts";
import { rollwright } from "../support/cli.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";
import { budget, chance, custom, inParallel, node, pod, workload } from "../support/workloads.ts";

const seed = Number(process.env.SEED ?? 1);
const cases = 500;
const definitions = [custom("Runner", "", 0, false)[1], custom("Pool", "", 0, true)[1]];
const dumped = "no,ns,po,pdb,deploy,rs,sts,ds,rc,job,cj,pv,pvc,crd";

/** One application's owners, pods and budgets. `create` gives each owner its UID. */
async function createCase(index: number, create: (object: any) => Promise<any>) {
  const { below, pick, oneIn } = chance(seed, index);
  const app = `a${index}`;
  async function createOwner(name: string) {
    const replicas = below(6);
    const kind = pick(
      "Deployment",
      "Deployment",
      "ReplicaSet",
      "StatefulSet",
      "ReplicationController",
      "Pool",
      "Pool",
      "Runner",
      "Job",
      "DaemonSet",
      "",
    );
    if (kind === "Pool" || kind === "Runner")
      return create(custom(kind, name, oneIn(8) ? undefined : replicas, true)[0]);
    if (!kind) return undefined;
    const object = workload(kind, name, kind === "Job" || kind === "DaemonSet" ? undefined : replicas);
    if (kind === "Job")
      Object.assign(object.spec, workload(kind, name, undefined, { restartPolicy: "Never" }).spec, {
        selector: undefined,
      });
    if (kind === "ReplicationController") Object.assign(object, { apiVersion: "v1" }).spec.selector = { app: name };
    const owner = await create(object);
    if (kind !== "Deployment") return owner;
    const set = workload("ReplicaSet", `${name}-set`, below(6));
    return create({
      ...set,
      metadata: { ...set.metadata, ownerReferences: pod("", "", { owner }).metadata.ownerReferences },
    });
  }
  for (let group = pick(1, 1, 1, 2); group > 0; group--) {
    const owner = await createOwner(`${app}-${group}`);
    for (let replica = 1 + below(4); replica > 0; replica--) {
      const phase = oneIn(8) ? pick("Pending", "Succeeded", "Failed") : "Running";
      const labels = { app, ...(oneIn(2) && { tier: pick("web", "db") }) };
      const object = pod(`${app}-${group}-${replica}`, "n0", {
        owner,
        phase,
        ready: !oneIn(5),
        metadata: { labels, uid: undefined },
      });
      await create({ ...object, terminating: oneIn(15) });
    }
  }
  for (let count = oneIn(10) ? 2 : 1; count > 0; count--) {
    const value = pick<number | string>(below(5), below(3), `${below(101)}%`, pick("0%", "100%", "50%"));
    const rule = pick(
      { operator: "In", values: ["web", "db"] },
      { operator: "NotIn", values: ["db"] },
      { operator: "Exists" },
      { operator: "DoesNotExist" },
    );
    const spec = {
      ...(oneIn(15) ? {} : pick({ minAvailable: value }, { maxUnavailable: value })),
      selector: oneIn(30)
        ? undefined
        : { matchLabels: { app }, matchExpressions: oneIn(4) ? [{ key: "tier", ...rule }] : undefined },
      unhealthyPodEvictionPolicy: pick(undefined, undefined, "IfHealthyBudget", "AlwaysAllow"),
    };
    await create(budget(app, spec, `${app}-${count}`));
  }
}

describeWith(
  ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"],
  `random budgets and pods, seed ${seed}`,
  () => {
    let server: ApiServer;
    let dump: any[];
    const answers = new Map<string, { code: number; message: string }>();
    const ofKind = (kind: string) => dump.filter((object) => object.kind === kind);

    beforeAll(async () => {
      server = await startApiServer({ crds: definitions, audit: true });
      const { api, controlPlane, kubectl } = server;
      await kubectl(["create", "namespace", "shop"]);
      await api.create(node("n0"));
      await inParallel(Array(cases).keys(), (index) =>
        createCase(index, async ({ terminating, ...object }) => {
          const created = await api.create(object);
          if (object.kind === "Pod") await api.patch(created, { status: object.status }, "status");
          if (terminating) await api.delete(created);
          return created;
        }),
      );
      // No other controller may add pods to the owners, or take any away.
      controlPlane.setup.flags["kube-controller-manager"].push("--controllers=disruption");
      await controlPlane.start("kube-controller-manager");
      await eventually(async () => {
        expect((await api.list(k8s.PodDisruptionBudget)).filter(({ status }) => !status?.conditions)).toHaveLength(0);
      });
      await controlPlane.stop("kube-controller-manager");
      dump = JSON.parse(await kubectl(["get", "-A", "-o", "json", `${dumped},runners,pools`])).items;
      await inParallel(ofKind("Pod"), async (one) => answers.set(keyOf(one), await api.evict(one, { dryRun: true })));
    });
    afterAll(() => server?.close());

    const realBudgets = () =>
      ofKind("PodDisruptionBudget").map(({ metadata: { namespace, name }, status }) => {
        const { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed, conditions } = status;
        return {
          namespace,
          name,
          expectedPods,
          desiredHealthy,
          currentHealthy,
          disruptionsAllowed,
          reason: conditions[0].reason,
        };
      });
    const realPods = () =>
      ofKind("Pod").map((one) => ({
        namespace: "shop",
        name: one.metadata.name,
        eviction: answers.get(keyOf(one))!.code,
      }));
    const byName = (rows: any[]) => Object.fromEntries(rows.map((row) => [row.name, row]));
    function expectAgreement({ budgets, pods }: any) {
      expect(byName(budgets)).toEqual(byName(realBudgets()));
      expect(byName(pods)).toEqual(byName(realPods()));
    }

    test("the cases reach every reason and answer", () => {
      expect(realBudgets().length).toBeGreaterThanOrEqual(cases);
      expect(new Set(realBudgets().map(({ reason }) => reason))).toEqual(
        new Set(["SufficientPods", "InsufficientPods", "SyncFailed"]),
      );
      expect(new Set(realPods().map(({ eviction }) => eviction))).toEqual(new Set([201, 429, 500]));
    });

    test("check computes what Kubernetes did, without seeing the budgets' status", () => {
      expectAgreement(
        check(
          dump.map((object) => (object.kind === "PodDisruptionBudget" ? { ...object, status: undefined } : object)),
        ),
      );
    });

    test("the status stands in for owners that a dump leaves out", () => {
      expectAgreement(check(dump.filter(({ kind }) => kind === "Pod" || kind === "PodDisruptionBudget")));
    });

    test("with neither owners nor status, check never wrongly promises an eviction", () => {
      const bare = [...ofKind("Pod"), ...ofKind("PodDisruptionBudget").map((one) => ({ ...one, status: undefined }))];
      const claimed = check(bare).pods.filter(({ eviction }) => eviction === 201);
      expect(claimed.length).toBeGreaterThan(cases / 2);
      expect(byName(realPods())).toMatchObject(byName(claimed));
    });

    test("refusals are worded as the API server words them", () => {
      const index = new SelectorIndex<any>();
      for (const one of ofKind("PodDisruptionBudget")) index.set(one, "shop", one.spec.selector);
      for (const one of ofKind("Pod")) {
        const { code, message } = evictionVerdict(one, index.matching("shop", one.metadata.labels));
        expect({ code, message }).toEqual(answers.get(keyOf(one)));
      }
    });

    test("the command agrees on the live cluster, with only get and list, and asks for nothing else", async () => {
      await server.kubectl(["create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*"]);
      await server.kubectl(["create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader"]);
      const { code, stdout, stderr } = await rollwright([
        "check",
        "--kubeconfig",
        await server.kubeconfigAs("reader"),
        "-o",
        "json",
      ]);
      expect({ code, stderr }).toEqual({ code: 2, stderr: "" });
      expectAgreement(JSON.parse(stdout));
      const verbs = (await server.audit()).filter(({ user }) => user.username === "reader").map(({ verb }) => verb);
      expect(new Set(verbs)).toEqual(new Set(["get", "list"]));
    });
  },
);

import { readdirSync, readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { crds } from "../../src/api/crds.ts";
import { kindNames, ourKind } from "../../src/api/versions.ts";
import {
  budget,
  cluster,
  config,
  controlPlane,
  convert,
  deployment,
  externalEtcd,
  olderManifests,
} from "../api/samples.ts";
import { corpus, describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";

const needs = ["etcd", "kube-apiserver", "kubectl", "corpus"];
const filesIn = (folder: string) =>
  readdirSync(corpus(folder)).map((name) => readFileSync(corpus(folder, name), "utf8"));

function serverWith(definitions: () => any[]) {
  let server: ApiServer;
  beforeAll(async () => {
    server = await startApiServer({ crds: definitions() });
  }, 120_000);
  afterAll(() => server?.close());
  return (args: string, input?: unknown) => server.kubectl(args.split(" "), input);
}

/** Offers the server everything that `convert` prints for providers' manifests and for generated ones. */
async function expectConvertedAccepted(kubectl) {
  const manifests = [
    ...filesIn("manifests"),
    ...kindNames.flatMap((kind) => olderManifests(kind, Number(process.env.RUNS ?? 10))),
  ];
  const items = loadAll(convert(...manifests).text)
    .filter((object: any) => object && ourKind(object))
    .map((object: any, i) => ({
      ...object,
      metadata: { ...object.metadata, name: `object-${i}`, namespace: undefined },
    }))
    // The two sets of CRDs differ in these on purpose.
    .filter(({ kind, spec }) => (kind === "Cluster" ? spec : kind !== "MachinePool" || spec.template.spec.bootstrap))
    .filter(
      ({ kind, spec }) =>
        kind !== "ClusterClass" || (spec.workers?.machinePools ?? []).every(({ bootstrap }) => bootstrap),
    )
    .filter(({ spec }) => !/"OnDelete"|"10.0.0.0\/8","10/.test(JSON.stringify(spec ?? {})));
  const created = await kubectl(
    "create --dry-run=server --validate=strict -o name -f -",
    items.map((item) => JSON.stringify(item)).join("\n"),
  );
  expect(created.trim().split("\n")).toHaveLength(items.length);
  expect(new Set(items.map(({ kind }) => kind))).toEqual(new Set(kindNames));
}

describeWith(needs, "upstream's CRDs", () => {
  const kubectl = serverWith(() => filesIn("upstream-crds").map((text) => JSON.parse(text)));
  test("accept what convert prints", () => expectConvertedAccepted(kubectl), 120_000);
});

describeWith(needs, "our CRDs, with no webhook", () => {
  const kubectl = serverWith(crds);
  const create = (object) => kubectl("create --dry-run=server -o json -f -", object).then(JSON.parse);

  test("accept what convert prints", () => expectConvertedAccepted(kubectl), 120_000);

  test("accept what upstream's defaulting would complete", async () => {
    const pool = await create(
      deployment({ ...budget({ maxSurge: "25%" }), template: { spec: { version: "1.33.4" } } }),
    );
    expect([pool.spec.replicas, pool.spec.rollout.strategy.type]).toEqual([undefined, "RollingUpdate"]);
    expect((await create(controlPlane({ replicas: null }))).spec.replicas).toBe(1);
    expect((await create(controlPlane({ replicas: 2, ...externalEtcd }))).spec.replicas).toBe(2);
    expect((await create({ ...config(), spec: undefined })).spec).toEqual({});
  });

  test.each([
    ["cannot both be 0", deployment(budget({ maxSurge: 0 }))],
    ["or a percentage", deployment(budget({ maxSurge: "many" }))],
    ["applies only when type is RollingUpdate", deployment(budget({ maxSurge: 1 }, "OnDelete"))],
    ["must be odd", controlPlane({ replicas: 2 })],
    ["at least 3 when maxSurge is 0", controlPlane({ replicas: 1, ...budget({ maxSurge: 0 }) })],
    ["at most one IPv4 block", cluster({ clusterNetwork: { pods: { cidrBlocks: ["10.0.0.0/16", "10.1.0.0/16"] } } })],
  ])("refuse with %s", (message, object) => expect(create(object)).rejects.toThrow(message));

  test("serve kubectl scale and kubectl get", async () => {
    await kubectl("create -f -", { apiVersion: "v1", kind: "List", items: [deployment(), controlPlane()] });
    await kubectl("scale md/web --replicas=4");
    expect(await kubectl("get cluster-api")).toMatch(/machinedeployment\S+\/web +shop +4 /);
    await expect(kubectl("scale kcp/web --replicas=4")).rejects.toThrow("must be odd");
    await expect(kubectl('patch md/web --type=merge -p {"spec":{"clusterName":"b"}}')).rejects.toThrow(
      "cannot be changed",
    );
  });

  test("let an object that upstream stored break a new rule until that field changes", async () => {
    const definition = (all) => all.find(({ spec }) => spec.names.kind === "MachineDeployment");
    const install = (crd) => kubectl("apply --server-side --force-conflicts -f -", crd);
    const stored = deployment(
      { selector: { matchLabels: {} }, ...budget({ maxSurge: 1 }, "OnDelete") },
      { metadata: { name: "stored" } },
    );
    await install(definition(filesIn("upstream-crds").map((text) => JSON.parse(text))));
    await eventually(() => kubectl("create -f -", stored));
    await install(definition(crds()));
    const change = (spec) => kubectl(`patch md/stored --type=merge --dry-run=server -p ${JSON.stringify({ spec })}`);
    await eventually(() => expect(change(budget({ maxSurge: 2 }))).rejects.toThrow("applies only when"));
    expect(await change({ replicas: 5 })).toContain("patched");
  }, 120_000);
});

import { expect, onTestFinished, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { apply, bootstrapTemplate, motd, patch, plainCluster, settled, withoutSurge } from "./support/clusters.ts";
import { serveFileUpdates } from "./support/extension.ts";
import { startLedger } from "./support/ledger.ts";
import { startManagement } from "./support/management.ts";
import { until } from "./support/until.ts";

const prefix = "in-place-updates.internal.cluster.x-k8s.io";
const has = (side: string, key: string) => `'${key}' in ${side}.metadata.?annotations.orValue({})`;
const adds = (key: string) => `${has("object", key)} && !(${has("oldObject", key)})`;
const removes = (key: string) => `${has("oldObject", key)} && !(${has("object", key)})`;
const [mark, hooks] = [`${prefix}/update-in-progress`, "runtime.cluster.x-k8s.io/pending-hooks"];

/** Each write of upstream's handshake, in order. It is held just before that write in the pool of the same name. */
const writes = {
  move: ["Machine", adds(mark)],
  acknowledge: ["MachineSet", adds(`${prefix}/acknowledged-move`)],
  "mark-infrastructure": ["DevMachine", adds(mark)],
  "mark-config": ["KubeadmConfig", adds(mark)],
  "add-hook": ["Machine", adds(hooks)],
  "unmark-machine": ["Machine", removes(mark)],
  "unmark-config": ["KubeadmConfig", removes(mark)],
  "remove-hook": ["Machine", removes(hooks)],
};
const pools = Object.keys(writes);

function holdingPolicy() {
  const metadata = { name: "hold" };
  const rule = { apiGroups: ["*"], apiVersions: ["v1beta2"], operations: ["UPDATE"], resources: ["*"] };
  const hold = (name: string, label: string, kind: string, write: string) => ({
    message: `held at ${name};`,
    expression: `!(request.kind.kind == '${kind}' && object.metadata.?labels[?'cluster.x-k8s.io/${label}'] == optional.of('${name}') && ${write})`,
  });
  const spec = {
    matchConstraints: { resourceRules: [rule] },
    matchConditions: [{ name: "upstream", expression: "request.userInfo.username.endsWith('-manager')" }],
    validations: [
      ...Object.entries(writes).map(([name, [kind, write]]) => hold(name, "deployment-name", kind!, write!)),
      hold("demo", "control-plane-name", "KubeadmConfig", adds(mark)),
    ],
  };
  const apiVersion = "admissionregistration.k8s.io/v1";
  const binding = { policyName: "hold", validationActions: ["Deny"] };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec },
    { apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding },
  ];
}

test("a machine caught at any step of upstream's in-place handshake ends right", async () => {
  const management = await startManagement({ system: "upstream", provider: true });
  const extension = await serveFileUpdates(management);
  onTestFinished(async () => {
    await management.close();
    await extension.close();
  });
  const objects = plainCluster("demo", { planes: 3, workers: 1, ...withoutSurge });
  const pool = objects.pop();
  const copies = pools.map((name) => ({ ...pool, metadata: { ...pool.metadata, name } }));
  await apply(management, ...holdingPolicy(), ...objects, ...copies, bootstrapTemplate("second", motd("second")));
  const size = { machines: 3 + pools.length };
  const machines = await settled(management, "demo", size);
  const ledger = await startLedger(management);
  onTestFinished(ledger.stop);

  const bootstrap = { configRef: { name: "second" } };
  for (const name of pools) await patch(management, `md/${name}`, { spec: { template: { spec: { bootstrap } } } });
  await patch(management, "kcp/demo", { spec: { kubeadmConfigSpec: motd("second") } });
  await until(
    () => {
      const log = management.log("core-manager") + management.log("kubeadm-control-plane-manager");
      expect([...pools, "demo"].filter((name) => !log.includes(`held at ${name};`))).toEqual([]);
    },
    300,
    1000,
  );

  await management.start("rollwright");
  await expect(management.rollwright("takeover")).rejects.toThrow(
    "cluster-api manager is running, and not as a Deployment",
  );
  await management.stop(...management.managers);
  extension.finished.length = 0;
  await management.rollwright("takeover");

  expect(await settled(management, "demo", { ...size, motd: "second" })).toEqual(machines);
  expect(extension.updated).toEqual(new Map(machines.map((name) => [name, "second"])));
  expect(extension.finished.filter((name) => /^(unmark-config|remove-hook)/.test(name))).toEqual([]);
  expect(ledger.pools["demo/plane"]).toEqual({ created: 0, deleted: 0, peak: 3, leastServing: 2 });
  await until(async () => {
    expect(await management.api.list(kinds.MachineSet)).toHaveLength(pools.length);
    const left = await management.kubectl(["get", "machinesets,machines,kubeadmconfigs,devmachines", "-o", "json"]);
    expect(left.match(/(in-place-updates\.internal|runtime)\.cluster\.x-k8s\.io\/[\w-]+/g)).toBeNull();
  });

  expect(await management.rollwright("handback")).toContain("it is for you to start the managers of");
  await Promise.all(management.managers.map((name) => management.start(name)));
  await patch(management, "md/move", { spec: { replicas: 2 } });
  const grown = await settled(management, "demo", { machines: size.machines + 1, motd: "second" });
  expect(grown).toEqual(expect.arrayContaining(machines));
});

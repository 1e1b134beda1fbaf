import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { fromBase64 } from "../../src/kubeadm/encoding.ts";
import { startDaemon } from "../support/sandbox.ts";
import { apply, machinesOf, plainCluster, setMotd, settled, withoutSurge } from "./support/clusters.ts";
import { serveFileUpdates } from "./support/extension.ts";
import { type Management, startManagement } from "./support/management.ts";
import { until } from "./support/until.ts";

const rules = `kind: InPlaceRules
rules:
  - { name: files, paths: [bootstrapConfig.spec.files], run: [sh, -c, "cat >> ran"] }
`;
const planes = "kubeadm-control-plane-manager";

describe("our extensions, under upstream's managers", () => {
  let management: Management;
  let machines: string[];
  beforeAll(async () => {
    management = await startManagement({ system: "upstream", provider: true, flags: { [planes]: ["-v=4"] } });
    await apply(management, ...plainCluster("demo", { planes: 3, ...withoutSurge }));
    await settled(management, "demo", { machines: 5 });
  });
  beforeEach(async ({ onTestFailed }) => {
    machines = (await machinesOf(management, "demo")).map(({ metadata }) => metadata.name).sort();
    onTestFailed(() =>
      console.error(
        management
          .log(planes)
          .match(/.*(preflight|in-place|scal|regist).*/gi)
          ?.join("\n"),
      ),
    );
  });
  afterAll(() => management?.close());

  test("one written with rollwright/hooks updates every machine in place", async () => {
    const extension = await serveFileUpdates(management);
    onTestFinished(async () => {
      await management.kubectl(["delete", "extensionconfig/files"]);
      await extension.close();
    });
    // Until this manager too has seen the discovery, it knows of no extension, and replaces a machine.
    await until(() => expect(management.log(planes)).toContain("Registering ExtensionConfig"));
    await setMotd(management, "demo", "second");
    expect(await settled(management, "demo", { machines: 5, motd: "second" })).toEqual(machines);
    expect(extension.updated).toEqual(new Map(machines.map((name) => [name, "second"])));
  });

  test("the updater runs its rule once on every machine", async () => {
    const { dir, api, kubeconfig } = management;
    writeFileSync(join(dir, "rules.yaml"), rules);
    const flags = ["--rules", join(dir, "rules.yaml"), "--ca-dir", join(dir, "ca"), "--kubeconfig", kubeconfig];
    const updater = startDaemon(["updater", "--register", ...flags]);
    onTestFinished(async () => void (await updater.stop()));
    const data = await until(
      async () => (await api.get(k8s.Secret, "kube-system", "rollwright-updater-client"))!.data!,
    );
    // Registering goes through the core manager's webhook, so it has to be over before that restarts.
    await until(() => management.kubectl(["get", "ext/rollwright-updater"]));
    const certificate = Object.entries({ cert: "tls.crt", key: "tls.key" }).map(([part, key]) => {
      writeFileSync(join(dir, `client.${part}`), fromBase64(data[key]!), { mode: 0o600 });
      return `--runtime-extension-client-${part}-file=${join(dir, `client.${part}`)}`;
    });
    for (const name of ["core-manager", planes] as const) {
      await management.stop(name);
      await management.start(name, certificate);
    }
    await management.kubectl(["wait", "ext/rollwright-updater", "--for=condition=Discovered", "--timeout=3m"]);

    await setMotd(management, "demo", "third");
    expect(await settled(management, "demo", { machines: 5, motd: "third" })).toEqual(machines);
    const runs = readFileSync(join(dir, "ran"), "utf8").trim().split("\n");
    const nodes = (await machinesOf(management, "demo")).map(({ status }) => status?.nodeRef?.name);
    expect(runs.map((line) => JSON.parse(line).node).sort()).toEqual(nodes.sort());
  });
});

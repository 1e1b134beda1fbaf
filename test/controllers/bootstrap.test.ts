import { createPublicKey, X509Certificate } from "node:crypto";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { controllerReferenceTo } from "../../src/api/object.ts";
import { bootstrapControllers } from "../../src/controllers/bootstrap/index.ts";
import { clientCertificateOf } from "../../src/kubeadm/kubeconfig.ts";
import { day } from "../../src/kubeadm/pki.ts";
import { x509Pki } from "../../src/kubeadm/x509.ts";
import { filesIn, kubeadmDocuments } from "../kubeadm/samples.ts";
import { core, object, Rig, runningCluster } from "./rig.ts";

const secret = (name, data) =>
  object("v1", "Secret", name, {
    data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text as string)])),
  });

class Fleet extends Rig {
  cluster;

  constructor(pki?) {
    super(bootstrapControllers, pki);
  }

  running() {
    this.cluster = this.api.put(runningCluster());
    for (const name of ["ca", "sa", "proxy", "etcd"])
      this.api.put(secret(`shop-${name}`, { "tls.crt": `${name} cert`, "tls.key": `hunter2 ${name}` }));
    return this;
  }

  /** A cluster with nothing yet, and no control plane object. */
  fresh() {
    const { spec, ...rest } = runningCluster();
    const status = { initialization: { infrastructureProvisioned: true } };
    this.cluster = this.api.put({ ...rest, spec: { ...spec, controlPlaneRef: undefined }, status });
    return this;
  }

  add(name, role = "worker", spec = {}) {
    const configRef = { apiGroup: "bootstrap.cluster.x-k8s.io", kind: "KubeadmConfig", name };
    const machine = { clusterName: "shop", version: "v1.34.1", bootstrap: { configRef } };
    const labels = role === "controlPlane" ? { "cluster.x-k8s.io/control-plane": "" } : {};
    const owner = this.api.put(
      role === "pool"
        ? core("MachinePool", name, { spec: { clusterName: "shop", template: { spec: machine } } })
        : core("Machine", name, { spec: machine }, { labels }),
    );
    const ownerReferences = [controllerReferenceTo(owner)];
    const config = this.api.put(
      object(kinds.KubeadmConfig.apiVersion, "KubeadmConfig", name, { spec }, { ownerReferences }),
    );
    return { owner, config };
  }

  text(name, key = "value") {
    const encoded = this.api.peek(k8s.Secret, "default", name)?.data?.[key];
    return encoded && atob(encoded);
  }

  tokenIn(name) {
    return kubeadmDocuments(this.text(name)!)[0].discovery.bootstrapToken.token;
  }

  /** Whether the workload cluster would accept this token now. */
  accepts(token) {
    const [id, value] = token.split(".");
    const data = this.workload.peek(k8s.Secret, "kube-system", `bootstrap-token-${id}`)?.data;
    return data?.["token-secret"] === btoa(value) && Date.parse(atob(data.expiration)) > this.clock.now();
  }
}

describe("a worker", () => {
  test("gets its data in three writes, and none once it has joined", async () => {
    const fleet = new Fleet().running();
    const { owner, config } = fleet.add("w");
    await fleet.run();
    expect(fleet.now(config).status).toMatchObject({
      dataSecretName: "w",
      initialization: { dataSecretCreated: true },
    });
    expect(fleet.condition(config, "Ready")?.status).toBe("True");
    expect(fleet.text("w", "format")).toBe("cloud-config");
    expect(fleet.text("w")).not.toContain("hunter2");
    expect(fleet.accepts(fleet.tokenIn("w"))).toBe(true);
    await fleet.edit(owner, { spec: { bootstrap: { dataSecretName: "w" } }, status: { nodeRef: { name: "w" } } });
    fleet.faults.crash();
    await fleet.run(60);
    expect(fleet.faults.writes).toHaveLength(3);
    expect(fleet.accepts(fleet.tokenIn("w"))).toBe(false);
  });

  test("keeps a valid token for as long as it has no Node, across restarts", async () => {
    const fleet = new Fleet().running();
    fleet.add("w");
    await fleet.run();
    const data = fleet.text("w");
    for (let i = 0; i < 10; i++) {
      await fleet.run(7);
      fleet.faults.crash();
      expect(fleet.accepts(fleet.tokenIn("w"))).toBe(true);
    }
    expect(fleet.text("w")).toBe(data);
  });

  test.each(
    [1, 2, 3].flatMap((n) => [
      [n, "crash"],
      [n, "lostReply"],
    ]),
  )("survives write %i ending in %s", async (n, fate) => {
    const fleet = new Fleet().running();
    fleet.faults.fate = ({ count }) => (count === n ? (fate as any) : undefined);
    const { config } = fleet.add("w");
    await fleet.run(40);
    expect(fleet.now(config).status.dataSecretName).toBe("w");
    expect(fleet.accepts(fleet.tokenIn("w"))).toBe(true);
  });

  test("says what it is waiting for, one thing after another", async () => {
    const fleet = new Fleet().running();
    await fleet.edit(fleet.cluster, { status: { initialization: null } });
    await fleet.setReachable(false);
    const files = [{ path: "/v", contentFrom: { secret: { name: "extra", key: "v" } }, contentFormat: "Template" }];
    const { config } = fleet.add("w", "worker", { files });
    const waitsFor = () => fleet.condition(config, "DataSecretAvailable")?.message;
    await fleet.run();
    expect(waitsFor()).toContain("infrastructure");
    await fleet.edit(fleet.cluster, { status: { initialization: { infrastructureProvisioned: true } } });
    expect(waitsFor()).toContain("control plane to be initialized");
    const elsewhere = secret("extra", { v: "another tenant's" });
    fleet.api.put({ ...elsewhere, metadata: { name: "extra", namespace: "other" } });
    await fleet.edit(fleet.cluster, { status: { initialization: { controlPlaneInitialized: true } } });
    expect(waitsFor()).toBe("Waiting for key v of Secret extra");
    fleet.api.put(secret("extra", { v: "at {{ .controlPlane.version }}" }));
    fleet.api.put(
      object("controlplane.cluster.x-k8s.io/v1beta2", "HostedControlPlane", "shop", { spec: { version: "v1.35.0" } }),
    );
    await fleet.run(1);
    expect(waitsFor()).toContain("API server");
    await fleet.setReachable(true);
    expect(filesIn(fleet.text("w")!)["/v"].content).toBe("at v1.35.0\n");
    expect(fleet.workload.all(k8s.Secret)).toHaveLength(1);
  });

  test("gets nothing while paused, and nothing new if its Machine already names data", async () => {
    const fleet = new Fleet().running();
    await fleet.edit(fleet.cluster, { spec: { paused: true } });
    const { owner, config } = fleet.add("w");
    await fleet.run();
    expect(fleet.condition(config, "Paused")?.status).toBe("True");
    await fleet.edit(owner, { spec: { bootstrap: { dataSecretName: "moved" } } });
    await fleet.edit(fleet.cluster, { spec: { paused: null } });
    expect(fleet.now(config).status.dataSecretName).toBe("moved");
    expect(fleet.text("w")).toBeUndefined();
  });

  test.each([{}, { "cluster.x-k8s.io/cluster-name": "shop" }])(
    "never overwrites a namesake Secret labelled %j",
    async (labels) => {
      const fleet = new Fleet().running();
      await fleet.edit(secret("shop-sa", {}), { metadata: { labels } });
      const { config } = fleet.add("shop-sa");
      await fleet.run(5);
      expect(fleet.text("shop-sa")).toBeUndefined();
      expect(fleet.condition(config, "DataSecretAvailable")?.message).toContain("holds something else");
      expect(fleet.workload.all(k8s.Secret).length).toBeLessThanOrEqual(1);
    },
  );
});

describe("a new cluster", () => {
  const withData = (fleet) => ["a", "b", "c", "w"].filter((name) => fleet.text(name));

  test.each([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])(
    "is initialized by exactly one machine, with a crash at write %i",
    async (n) => {
      const fleet = new Fleet().fresh();
      fleet.faults.fate = ({ count }) => (count === n ? "crash" : undefined);
      fleet.faults.lag = 2000;
      for (const name of "abc") fleet.add(name, "controlPlane");
      fleet.add("w");
      await fleet.run(5);
      const [first, ...others] = withData(fleet);
      expect(others).toEqual([]);
      expect(fleet.text(first)).toContain("kubeadm init");
      expect(filesIn(fleet.text(first)!)["/etc/kubernetes/pki/etcd/ca.key"].permissions).toBe("0600");

      await fleet.edit(fleet.cluster, { status: { initialization: { controlPlaneInitialized: true } } });
      await fleet.run(1);
      expect(withData(fleet).filter((name) => fleet.text(name)!.includes("kubeadm join"))).toHaveLength(3);
      expect(fleet.api.all(k8s.ConfigMap)).toEqual([]);
    },
  );

  test("passes the lock on when its holder is gone, and keeps its CAs", async () => {
    const fleet = new Fleet().fresh();
    const { owner } = fleet.add("a", "controlPlane");
    await fleet.run();
    const ca = fleet.api.peek(k8s.Secret, "default", "shop-ca");
    fleet.add("b", "controlPlane");
    await fleet.run(5);
    expect(withData(fleet)).toEqual(["a"]);
    await fleet.api.delete(owner);
    await fleet.run();
    expect(withData(fleet)).toEqual(["b"]);
    expect(fleet.api.peek(k8s.Secret, "default", "shop-ca")).toBe(ca);
  });

  test("is not started again by a joining machine when a restore has lost the Cluster's status", async () => {
    const fleet = new Fleet().running();
    await fleet.edit(fleet.cluster, { status: { initialization: { controlPlaneInitialized: null } } });
    fleet.add("a", "controlPlane", { joinConfiguration: { controlPlane: {} } });
    await fleet.run(5);
    expect(withData(fleet)).toEqual([]);
  });

  test("waits for external etcd's certificates, and keeps that CA's key off the machine", async () => {
    const fleet = new Fleet().fresh();
    const external = { endpoints: ["https://etcd"], caFile: "/e/ca", certFile: "/e/crt", keyFile: "/e/key" };
    const { config } = fleet.add("a", "controlPlane", { clusterConfiguration: { etcd: { external } } });
    await fleet.run();
    expect(fleet.condition(config, "CertificatesAvailable")?.message).toContain(
      "shop-etcd, shop-apiserver-etcd-client",
    );
    fleet.api.put(secret("shop-etcd", { "tls.crt": "ca", "tls.key": "hunter2" }));
    fleet.api.put(secret("shop-apiserver-etcd-client", { "tls.crt": "crt", "tls.key": "key" }));
    await fleet.run(1);
    expect(filesIn(fleet.text("a")!)["/e/key"].content).toBe("key\n");
    expect(fleet.text("a")).not.toContain("hunter2");
  });

  test("keeps a supplied CA, and renews its kubeconfig at half-life", async () => {
    const standingStill =
      (method) =>
      (...args) =>
        fleet.clock.standStillFor(x509Pki[method](...args));
    const slow = Object.fromEntries(
      ["createAuthority", "createKeyPair", "issue"].map((name) => [name, standingStill(name)]),
    );
    const fleet: Fleet = new Fleet({ ...x509Pki, ...slow }).fresh();
    const ca = await x509Pki.createAuthority({
      commonName: "own",
      algorithm: "ECDSA-P384",
      now: fleet.clock.now(),
      days: 999,
    });
    fleet.api.put(secret("shop-ca", { "tls.crt": ca.cert, "tls.key": ca.key }));
    fleet.add("a", "controlPlane", {
      clusterConfiguration: { encryptionAlgorithm: "ECDSA-P256", caCertificateValidityPeriodDays: 30 },
    });
    await fleet.run();
    expect(fleet.text("shop-ca", "tls.crt")).toBe(ca.cert);
    expect(x509Pki.expiryOf(fleet.text("shop-etcd", "tls.crt")!)).toBe(fleet.clock.now() + 30 * day);
    expect(createPublicKey(fleet.text("shop-sa", "tls.crt")!).asymmetricKeyType).toBe("ec");

    const first = fleet.text("shop-kubeconfig")!;
    expect(load(first)).toMatchObject({
      "current-context": "shop-admin@shop",
      clusters: [{ cluster: { server: "https://api.example.com:6443" } }],
    });
    await fleet.run(182 * 1440);
    expect(fleet.text("shop-kubeconfig")).toBe(first);
    await fleet.run(1440);
    const { user } = (load(fleet.text("shop-kubeconfig")!) as any).users[0];
    const renewed = new X509Certificate(clientCertificateOf(fleet.text("shop-kubeconfig")!)!);
    expect(renewed.subject).toBe("O=system:masters\nCN=kubernetes-admin");
    expect(renewed.verify(new X509Certificate(ca.cert).publicKey)).toBe(true);
    expect(renewed.publicKey.equals(createPublicKey(atob(user["client-key-data"])))).toBe(true);
    expect(Date.parse(renewed.validTo)).toBeGreaterThan(fleet.clock.now() + 364 * day);
  });
});

describe("a MachinePool", () => {
  test("always has data whose token is good for minutes more, and old tokens lapse", async () => {
    const fleet = new Fleet().running();
    const { owner, config } = fleet.add("p", "pool");
    await fleet.run();
    const first = fleet.tokenIn("p");
    await fleet.run(30);
    expect([fleet.tokenIn("p"), fleet.accepts(first)]).toEqual([first, true]);
    await fleet.edit(owner, { status: { nodeRefs: [{ name: "n" }] } });
    for (let i = 0; i < 10; i++) {
      const token = fleet.tokenIn("p");
      expect(fleet.now(config).spec.joinConfiguration.discovery.bootstrapToken.token).toBe(token);
      await fleet.run(7);
      expect(fleet.accepts(token)).toBe(true);
    }
    expect(fleet.accepts(first)).toBe(false);
  });

  test("has its data follow its config at once, and a lost token replaced", async () => {
    const fleet = new Fleet().running();
    const { config } = fleet.add("p", "pool");
    await fleet.run();
    await fleet.edit(config, { spec: { preKubeadmCommands: ["echo new"] } });
    expect(fleet.text("p")).toContain("echo new");
    fleet.workload.drop(fleet.workload.all(k8s.Secret)[0]);
    await fleet.run(6);
    expect(fleet.accepts(fleet.tokenIn("p"))).toBe(true);
  });
});

test("no key, token, password or file content is ever said", async () => {
  const fleet = new Fleet().running();
  fleet.api.put(secret("s", { k: "{{ hunter2 }}" }));
  const from = { secret: { name: "s", key: "k" } };
  const ignition = (additionalConfig) => ({
    format: "ignition",
    ignition: { containerLinuxConfig: { additionalConfig } },
  });
  const specs = [
    { files: [{ path: "/f", contentFrom: from }], users: [{ name: "u", passwdFrom: from }] },
    { files: [{ path: "/f", contentFrom: from, contentFormat: "Template" }] },
    { joinConfiguration: { discovery: { bootstrapToken: { token: "hunter2/not a token" } } } },
    ignition("passwd: {users: [{password_hash: hunter2"),
    ignition("passwd: {users: hunter2}"),
  ];
  fleet.faults.fate = ({ count }) => (count % 2 === 1 && count < 30 ? "lostReply" : undefined);
  for (const [i, spec] of specs.entries()) fleet.add(`m${i}`, "controlPlane", spec);
  await fleet.run(30);
  const configs = fleet.api.all(kinds.KubeadmConfig);
  expect(configs.map((one) => fleet.condition(one, "Ready")?.status)).toEqual([
    "True",
    "False",
    "True",
    "False",
    "False",
  ]);
  expect(fleet.said).not.toEqual([]);
  const visible = JSON.stringify([
    fleet.said,
    configs.map(({ status }) => status),
    fleet.api.all(k8s.Secret).map(({ metadata }) => metadata),
  ]);
  const tokens = fleet.workload.all(k8s.Secret).map(({ data }) => atob(data!["token-secret"]));
  for (const hidden of ["hunter2", ...tokens]) expect(visible).not.toContain(hidden);
});

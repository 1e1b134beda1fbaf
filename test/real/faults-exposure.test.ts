// What the long-running commands give away: in their output, to a cluster's kubeconfig, and to a stranger.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Server } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, request } from "undici";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { defineKind } from "../../src/api/object.ts";
import { LiveApi } from "../../src/kube/live/api.ts";
import { loadEndpoint } from "../../src/kube/live/kubeconfig.ts";
import { x509Pki } from "../../src/kubeadm/x509.ts";
import { freePort } from "../../src/sandbox/programs.ts";
import { examplePool, rulesFile } from "../support/example-pool.ts";
import { controlPlanePrograms, describeWith } from "../support/needs.ts";
import { type Daemon, eventually, startDaemon } from "../support/sandbox.ts";

const marker = "hunter2marker";

/** The TCP addresses that a command and its children listen on. */
function listenersOf({ child }: Daemon) {
  const lines = (program: string, ...args: string[]) =>
    spawnSync(program, args, { encoding: "utf8" }).stdout.split("\n").filter(Boolean);
  const pids = [child.pid, ...lines("pgrep", "-P", String(child.pid))].join();
  const fields = lines("lsof", "-a", "-p", pids, "-iTCP", "-sTCP:LISTEN", "-nP", "-Fn");
  return fields.flatMap((field) => (field.startsWith("n") ? field.slice(1) : []));
}

describeWith([...controlPlanePrograms, "lsof", "pgrep"], "a sandbox, a manager and an updater", () => {
  const dir = mkdtempSync(join(tmpdir(), "rollwright-test-"));
  const [kubeconfig, ran, privateFile] = ["kubeconfig", "ran", "private"].map((name) => join(dir, name));
  const authorizations: (string | undefined)[] = [];
  let sandbox: Daemon;
  let manager: Daemon;
  let updater: Daemon;
  let api: LiveApi;
  let impostor: Server;
  let metrics: string;

  beforeAll(async () => {
    sandbox = startDaemon(["sandbox", "--dir", dir, "--no-manager", "--rules", rulesFile, "--assume", "provision=0s"]);
    await sandbox.says("The sandbox is ready");
    api = new LiveApi(await loadEndpoint({ kubeconfig }));
    metrics = `127.0.0.1:${await freePort()}`;
    manager = startDaemon(["run", "--kubeconfig", kubeconfig, "--log-level", "debug", "--metrics-addr", metrics]);
    const rules = { kind: "InPlaceRules", rules: [{ name: "any", paths: ["machine.spec.version"], run: ["true"] }] };
    writeFileSync(join(dir, "rules.yaml"), JSON.stringify(rules));
    updater = startDaemon([
      "updater",
      "--kubeconfig",
      kubeconfig,
      "--rules",
      join(dir, "rules.yaml"),
      "--ca-dir",
      join(dir, "ca"),
    ]);
    const terms = { commonName: "impostor", algorithm: "ECDSA-P256", now: Date.now(), days: 1 } as const;
    impostor = createServer(await x509Pki.createAuthority(terms), ({ headers }, response) => {
      authorizations.push(headers.authorization);
      response.writeHead(401).end();
    });
    await Promise.all([once(impostor.listen(0, "127.0.0.1"), "listening"), updater.says("serving")]);
  });
  afterAll(async () => {
    impostor?.close().closeAllConnections();
    api?.close();
    await Promise.all([manager?.stop(), updater?.stop()]);
    await sandbox?.stop();
    rmSync(dir, { recursive: true });
  });

  /** A cluster with one machine, and with these Secrets in place before its provider could make them. */
  async function cluster(namespace: string, secrets: Record<string, Record<string, string>>, bootstrap = {}) {
    await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    for (const [name, stringData] of Object.entries(secrets)) {
      const metadata = { namespace, name, labels: { "cluster.x-k8s.io/cluster-name": "demo" } };
      await api.create({ apiVersion: "v1", kind: "Secret", metadata, stringData });
    }
    const pool = examplePool(namespace, {
      MachineDeployment: { spec: { replicas: 1 } },
      KubeadmConfigTemplate: { spec: { template: { spec: bootstrap } } },
    });
    for (const object of pool.manifests()) if (object.apiVersion.includes("x-k8s.io")) await api.create(object);
  }

  const impostorHost = () => `127.0.0.1:${(impostor.address() as any).port}`;
  const kubeconfigWith = (user: object, cluster = {}) =>
    JSON.stringify({
      "current-context": "a",
      contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
      clusters: [
        { name: "a", cluster: { server: `https://${impostorHost()}`, "insecure-skip-tls-verify": true, ...cluster } },
      ],
      users: [{ name: "a", user }],
    });

  /** Resolves once the manager has tried each of these, and failed. */
  const tryKubeconfigs = (prefix: string, texts: string[]) =>
    Promise.all(
      texts.map(async (value, at) => {
        await cluster(`${prefix}-${at}`, { "demo-kubeconfig": { value } });
        await manager.says(`"cluster":"${prefix}-${at}/demo","error"`);
      }),
    );

  test("run no command and read no file for a kubeconfig from a cluster's Secret", async () => {
    writeFileSync(privateFile, marker);
    const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [ran] };
    const users = [{ exec }, { "auth-provider": { name: "exec", config: { exec } } }, { tokenFile: privateFile }];
    // A copy made with Object.assign, as the build makes them, inherits what this key holds.
    const inherited = users.map((user) => ({ ["__proto__"]: user }));
    await tryKubeconfigs(
      "hostile",
      [...users, ...inherited].map((user) => kubeconfigWith(user)),
    );
    expect({ ran: existsSync(ran), sent: authorizations.filter(Boolean) }).toEqual({ ran: false, sent: [] });
    expect(manager.output()).toContain("Secret hostile-0/demo-kubeconfig: exec is not allowed here");
  });

  test("show no secret in a log, Event, status or metric, whether machines boot or fail to", async () => {
    const fromSecret = { secret: { name: "content", key: "value" } };
    const content = { content: { value: marker } };
    const bootstrap = {
      users: [{ name: "ops", passwd: marker }],
      preKubeadmCommands: [`login ${marker}`],
      files: [
        { path: "/etc/inline", content: marker },
        { path: "/etc/stored", contentFrom: fromSecret },
      ],
    };
    const pem = (type: string) => `-----BEGIN ${type}-----\n${btoa(marker)}\n-----END ${type}-----\n`;
    const config = `storage: [ ${marker}: {`;
    const unbootable = {
      "bad-ca": [
        { ...content, "demo-ca": { "tls.crt": pem("CERTIFICATE"), "tls.key": pem("PRIVATE KEY") } },
        bootstrap,
      ],
      "bad-ignition": [{}, { format: "ignition", ignition: { containerLinuxConfig: { additionalConfig: config } } }],
      "too-large": [{ content: { value: marker.repeat(80_600) } }, bootstrap],
    };
    await Promise.all([
      cluster("sound", content, bootstrap),
      ...Object.entries(unbootable).map(([name, [secrets, spec]]) => cluster(name, secrets as any, spec)),
      tryKubeconfigs("broken", [
        `users:\n- token: ${marker}: [`,
        kubeconfigWith({ token: marker }),
        kubeconfigWith({ token: `${marker}\n${marker}` }),
        kubeconfigWith({ username: "ops", password: marker }),
        kubeconfigWith({
          "client-certificate-data": btoa(pem("CERTIFICATE")),
          "client-key-data": btoa(pem("PRIVATE KEY")),
        }),
        kubeconfigWith({}, { server: `https://ops:${marker}@${impostorHost()}` }),
        kubeconfigWith({}, { "proxy-url": `http://ops:${marker}@${impostorHost()}` }),
        kubeconfigWith({}, { "proxy-url": `ops:${marker}@` }),
      ]),
    ]);
    await eventually(
      async () => {
        expect((await api.list(kinds.Machine, { namespace: "sound" }))[0]?.status?.nodeRef).toBeDefined();
        for (const namespace of Object.keys(unbootable)) {
          const [config] = await api.list(kinds.KubeadmConfig, { namespace });
          expect(conditionOf(config, "DataSecretAvailable")?.reason, namespace).toMatch(/InternalError|InvalidSpec/);
        }
      },
      120,
      500,
    );

    // What the manager itself handled or made: each bootstrap token, and the start of each private key.
    const values = (await api.list(k8s.Secret)).flatMap(({ data = {} }) => Object.entries(data));
    const tokens = values.flatMap(([key, value]) => (key === "token-secret" ? atob(value) : []));
    const keys = values.flatMap(([, value]) => /PRIVATE KEY-----\n.{40}(.{24})/.exec(atob(value))?.[1] ?? []);
    expect([tokens.length > 0, keys.length > 0]).toEqual([true, true]);
    const reporting = [kinds.Cluster, kinds.MachineDeployment, kinds.MachineSet, kinds.Machine, kinds.KubeadmConfig];
    const objects = (await Promise.all(reporting.map((kind) => api.list<any>(kind)))).flat();
    // Taking a machine away is sure to record an Event.
    const [pool] = await api.list(kinds.MachineDeployment, { namespace: "sound" });
    await api.patch(pool!, { spec: { replicas: 0 } });
    const events = await eventually(async () => {
      const recorded = await api.list(defineKind("v1", "Event"));
      expect(recorded.map(({ reason }: any) => reason)).toContain("DeletingScaleDown");
      return recorded;
    });
    const shown = [
      manager.output(),
      updater.output(),
      await (await fetch(`http://${metrics}/metrics`)).text(),
      ...events.map((event) => JSON.stringify(event)),
      ...objects.map(({ metadata, status }) => JSON.stringify([metadata.labels, metadata.annotations, status])),
    ].flatMap((text) => text.split("\n"));
    const inBase64 = (text: string) => ["", "x", "xx"].map((pad) => btoa(pad + text).slice(4, -4));
    const forms = [marker, ...tokens, ...keys].flatMap((secret) => [secret, ...inBase64(secret)]);
    expect(shown.filter((line) => forms.some((form) => line.includes(form)))).toEqual([]);
  });

  test("listen on loopback alone, and tell a stranger no more than whether they are healthy", async () => {
    const [health, webhook] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    // A standby installs nothing. It takes 127.1 for an outside address, so the test exposes nothing either.
    const exposed = startDaemon([
      ...["run", "--kubeconfig", kubeconfig, "--health-addr", health, "--metrics-addr", `127.1:${await freePort()}`],
      ...["--webhook-addr", webhook, "--webhook-url", `https://${webhook}`],
    ]);
    onTestFinished(async () => void (await exposed.stop()));
    await exposed.says("standing by");
    expect(listenersOf(manager)).toEqual([metrics]);
    // The sandbox has etcd's two, the API server, the webhook and the extension.
    const listeners = [sandbox, updater, exposed].map(listenersOf);
    expect(listeners.map(({ length }) => length)).toEqual([5, 1, 3]);
    expect(listeners.flat().filter((address) => !address.startsWith("127.0.0.1:"))).toEqual([]);

    const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
    onTestFinished(() => dispatcher.destroy());
    const paths = [
      "/healthz",
      "/metrics",
      "/version",
      "/convert",
      "/hooks.runtime.cluster.x-k8s.io/v1alpha1/discovery",
    ];
    const urls = listeners
      .flat()
      .flatMap((address) => paths.flatMap((path) => [`http://${address}${path}`, `https://${address}${path}`]));
    const answered: string[] = [];
    for (const url of urls) {
      const answer = await request(url, { dispatcher }).catch(() => undefined);
      await answer?.body.dump();
      if (answer && ![400, 401, 403, 404].includes(answer.statusCode)) answered.push(url);
    }
    expect(answered).toEqual([`http://${health}/healthz`]);
  });
});

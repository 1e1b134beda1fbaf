import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { kindNamed } from "../../src/api/object.ts";
import { LiveApi } from "../../src/kube/live/api.ts";
import { installDefinitions } from "../../src/kube/live/definitions.ts";
import { loadEndpoint } from "../../src/kube/live/kubeconfig.ts";
import { Store } from "../../src/kube/store.ts";
import { testDefinition } from "../support/definitions.ts";
import { describeWith, program } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";

const group = "infrastructure.cluster.x-k8s.io";
const configMap = (name: string, labels = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "default", labels },
});

describeWith(["etcd", "etcdctl", "kube-apiserver", "kubectl"], "the live API port", () => {
  let server: ApiServer;
  beforeAll(async () => {
    server = await startApiServer({ audit: true });
  });
  afterAll(() => server?.close());

  /** A client whose kubeconfig is the administrator's, edited. */
  async function clientWith(edit: (cluster: any, user: any) => void, kubeconfig = server.kubeconfig) {
    const config = JSON.parse(await readFile(kubeconfig, "utf8"));
    edit(config.clusters[0].cluster, config.users[0].user);
    await writeFile(join(server.dir, "edited"), JSON.stringify(config));
    const api = new LiveApi(await loadEndpoint({ kubeconfig: join(server.dir, "edited") }));
    onTestFinished(() => api.close());
    return api;
  }
  const whoIs = async (api: LiveApi) => {
    const review = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview", metadata: { name: "" } };
    return (await api.create<any>(review)).status.userInfo.username;
  };
  const anonymous = (user: any) => {
    delete user["client-certificate-data"];
    delete user["client-key-data"];
  };
  const etcdctl = (flags: string[], ...args: string[]) => promisify(execFile)(program("etcdctl")!, [...flags, ...args]);

  test("neither the API server nor etcd lets a stranger in", async () => {
    await expect(whoIs(await clientWith((_cluster, user) => anonymous(user)))).rejects.toMatchObject({ code: 401 });
    const withoutCertificate = server.controlPlane.setup.etcdFlags.filter((flag) => !/^--(cert|key)=/.test(flag));
    await expect(etcdctl(withoutCertificate, "--command-timeout=500ms", "get", "any")).rejects.toThrow();
  });

  test("lists in pages, and gives each item its type", async () => {
    await Promise.all(Array.from({ length: 510 }, (_, i) => server.api.create(configMap(`page-${i}`, { paged: "" }))));
    const listed = await server.api.list(k8s.ConfigMap, { hasLabel: "paged" });
    expect(new Set(listed.map(({ metadata }) => metadata.name)).size).toBe(510);
    expect(listed.at(-1)).toMatchObject({ apiVersion: "v1", kind: "ConfigMap" });
    await eventually(async () =>
      expect((await server.audit()).some((one) => /continue=/.test(one.requestURI))).toBe(true),
    );
  });

  test.each([
    [
      "Newest",
      { "cluster.x-k8s.io/v1beta2": "v1alpha1_v1beta1", "cluster.x-k8s.io/v1beta1": "v1" },
      "v1beta1",
      "v1beta2",
    ],
    ["Older", { "cluster.x-k8s.io/v1beta2": "", "cluster.x-k8s.io/v1beta1": "v1beta2" }, "v1beta2", "v1beta1"],
  ])("follows the contract label of %s, whose CRD comes after the watch", async (kind, labels, version, contract) => {
    const store = new Store<any>();
    onTestFinished(server.api.watch(kindNamed(group, kind), {}, store));
    await eventually(() => expect(store.error?.message).toContain("is its CRD installed?"));
    const versions = ["v1", "v1beta2", "v1beta1", "v1alpha1"];
    await installDefinitions(server.api, [testDefinition(kind, { group, versions, labels })], "test");
    await server.api.create({ apiVersion: `${group}/v1`, kind, metadata: { name: "a", namespace: "default" } });
    await eventually(() => expect(store.objects.get("default/a")?.apiVersion).toBe(`${group}/${version}`));
    expect([store.contract, store.error]).toEqual([contract, undefined]);
  });

  test("refuses a provider's CRD without a label, and takes the preferred version where CRDs cannot be read", async () => {
    await installDefinitions(server.api, [testDefinition("Bare", { group, versions: ["v1beta1", "v1"] })], "test");
    await expect(server.api.resolve(kindNamed(group, "Bare"))).rejects.toThrow("needs the label");
    const reader = await clientWith(() => {}, await server.kubeconfigAs("reader"));
    expect((await reader.resolve(kindNamed(group, "Bare"))).apiVersion).toBe(`${group}/v1`);
  });

  test("does not call an object gone when its API version is no longer served", async () => {
    const define = (...versions: string[]) =>
      installDefinitions(server.api, [testDefinition("Moved", { group: "example.com", versions })], "test");
    await define("v1", "v1beta1");
    const metadata = { name: "a", namespace: "default" };
    const object = await server.api.create({ apiVersion: "example.com/v1beta1", kind: "Moved", metadata });
    const older = { group: "example.com", kind: "Moved", apiVersion: object.apiVersion };
    expect(await server.api.get(older, "default", "other")).toBeUndefined();
    await define("v1");
    await eventually(() => expect(server.api.get(older, "default", "a")).rejects.toMatchObject({ code: 404 }));
    await expect(server.api.delete(object)).rejects.toMatchObject({ code: 404 });
  });

  test("picks up a new token and a new certificate as soon as the old ones are rejected", async () => {
    await server.kubectl(["create", "serviceaccount", "robot"]);
    const [token, cert, key] = ["token", "cert", "key"].map((name) => join(server.dir, name)) as [
      string,
      string,
      string,
    ];
    await Promise.all([writeFile(token, "expired"), writeFile(cert, ""), writeFile(key, "")]);
    const withFiles = (files: object) =>
      clientWith((_cluster, user) => {
        anonymous(user);
        Object.assign(user, files);
      });
    const byToken = await withFiles({ tokenFile: "token" });
    const byCertificate = await withFiles({ "client-certificate": "cert", "client-key": "key" });
    for (const api of [byToken, byCertificate]) await expect(whoIs(api)).rejects.toMatchObject({ code: 401 });
    const admin = await server.api.transport.endpoint.credentials();
    await writeFile(token, await server.kubectl(["create", "token", "robot"]));
    await Promise.all([writeFile(cert, admin.cert!), writeFile(key, admin.key!)]);
    expect([await whoIs(byToken), await whoIs(byCertificate)]).toEqual([
      "system:serviceaccount:default:robot",
      "admin",
    ]);
  });

  test("goes through proxy-url, and checks tls-server-name", async () => {
    const { port } = new URL(server.controlPlane.setup.server);
    const tunnels = new Set<string>();
    const proxy = createServer().on("connect", (request, socket) => {
      tunnels.add(request.url!);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(socket, connect(Number(port), "127.0.0.1"), socket, () => {});
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    const via = {
      server: "https://hidden.invalid:6443",
      "proxy-url": `http://127.0.0.1:${(proxy.address() as any).port}`,
    };
    const named = (name: string, more = {}) =>
      clientWith((cluster) => Object.assign(cluster, more, { "tls-server-name": name }));
    expect(await whoIs(await named("localhost", via))).toBe("admin");
    expect([...tunnels]).toEqual(["hidden.invalid:6443"]);
    await expect(whoIs(await named("other.invalid", via))).rejects.toThrow("altnames");
    await expect(whoIs(await named("other.invalid"))).rejects.toThrow("altnames");
  });

  test("keeps a refused Secret's content out of the error", async () => {
    const secret = { ...configMap("leak"), kind: "Secret", stringData: { password: "hunter2" } };
    const error = await server.api.patch(await server.api.create(secret), { type: 7 }).catch((error) => error);
    expect(error.code).toBeGreaterThanOrEqual(400);
    expect(error.message).not.toContain(btoa("hunter2"));
  });

  test("a watch catches up after compaction and a restart of both servers", async () => {
    const store = new Store<any>();
    const watcher = await clientWith(() => {});
    onTestFinished(watcher.watch(k8s.ConfigMap, { hasLabel: "watched" }, store));
    const old = await server.api.create(configMap("old", { watched: "" }));
    await eventually(() => expect(store.objects.size).toBe(1));
    await server.controlPlane.stop("kube-apiserver");
    await eventually(() => expect(store.error).toBeDefined());
    const flags = server.controlPlane.setup.etcdFlags;
    const removal = await etcdctl(flags, "del", `/registry/configmaps/default/${old.metadata.name}`, "-w", "json");
    await etcdctl(flags, "compact", String(JSON.parse(removal.stdout).header.revision));
    await server.controlPlane.stop("etcd");
    await server.controlPlane.start("etcd", "kube-apiserver");
    await server.api.create(configMap("new", { watched: "" }));
    await eventually(() => expect([[...store.objects.keys()], store.error]).toEqual([["default/new"], undefined]));
  });
});

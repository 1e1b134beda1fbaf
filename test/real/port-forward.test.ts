import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer as createProxy } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { controlPlaneAccess } from "../../src/controllers/control-plane-access.ts";
import { loadEndpoint } from "../../src/kube/live/kubeconfig.ts";
import { x509Pki } from "../../src/kubeadm/x509.ts";
import { etcdCredentials, newMember, saveCredentials, startMember } from "../etcd/support.ts";
import { describeWith } from "../support/needs.ts";
import { eventually, startApiServer } from "../support/sandbox.ts";

/** A kubelet that only forwards ports. `targets` maps `pod:port` to a port on loopback. */
async function startKubelet(targets: Record<string, number>) {
  const server = createServer((await etcdCredentials()).server);
  new WebSocketServer({ server }).on("connection", (socket, request) => {
    const { pathname, searchParams } = new URL(request.url!, "https://kubelet");
    const port = Number(searchParams.get("port"));
    const send = (channel, bytes) => socket.send(Buffer.concat([Buffer.of(channel), Buffer.from(bytes)]));
    for (const channel of [0, 1]) send(channel, [port & 255, port >> 8]);
    const target = targets[`${pathname.replace("/portForward/kube-system/", "")}:${port}`];
    if (!target) return send(1, "connection refused");
    const pod = connect(target, "127.0.0.1").on("error", () => {});
    pod.on("data", (bytes) => send(0, bytes)).on("close", () => socket.close());
    socket.on("message", (message: Buffer) => pod.write(message.subarray(1))).on("close", () => pod.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

describeWith(["etcd", "kube-apiserver", "kubectl"], "port-forward through a real API server", () => {
  let server, kubelet, endpoint, pass, member;
  const access = (through = endpoint) => controlPlaneAccess({ pki: x509Pki, endpointOf: () => through });

  beforeAll(async () => {
    server = await startApiServer();
    endpoint = await loadEndpoint({ kubeconfig: server.kubeconfig });
    const credentials = await etcdCredentials();
    await saveCredentials(server.dir, credentials.server);
    member = await newMember("cp");
    startMember(server.dir, member);
    kubelet = await startKubelet({
      "etcd-cp:2379": member.port,
      "kube-apiserver-cp:6443": Number(new URL(endpoint.server).port),
    });
    const status = {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubelet.address().port } },
    };
    await server.api.create({ apiVersion: "v1", kind: "Node", metadata: { name: "cp" }, status });
    for (const name of ["etcd-cp", "etcd-stopped", "kube-apiserver-cp"]) {
      const spec = { nodeName: "cp", containers: [{ name: "main", image: "none" }] };
      await server.api.create({ apiVersion: "v1", kind: "Pod", metadata: { name, namespace: "kube-system" }, spec });
    }
    const { cert, key } = credentials.authority;
    const data = { "tls.crt": btoa(cert), "tls.key": btoa(key) };
    await server.api.create({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "shop-etcd", namespace: "default" },
      data,
    });
    pass = { now: Date.now(), kube: { get: () => undefined, api: server.api } };
  });

  afterAll(async () => {
    await member.process.stop();
    await server.close();
    kubelet.close();
  });

  test("reaches etcd, with a certificate from the cluster's etcd CA", async () => {
    await eventually(async () => {
      const { members, leaderId } = await access().etcd(pass, "default", "shop").report("cp");
      expect(members).toEqual([{ id: leaderId, name: "cp", isLearner: false }]);
    }, 30);
  });

  test("reads when the API server's certificate expires", async () => {
    const path = server.controlPlane.setup.flags["kube-apiserver"]
      .find((one) => one.startsWith("--tls-cert-file="))
      .split("=")[1];
    const expected = Date.parse(new X509Certificate(await readFile(path)).validTo);
    expect(await access().certificateExpiry(pass, "default", "shop", "cp", 6443)).toBe(expected);
  });

  test("says why it cannot", async () => {
    const etcd = access().etcd(pass, "default", "shop");
    await expect(etcd.report("stopped")).rejects.toThrow("port-forward to pod etcd-stopped: connection refused");
    await expect(etcd.report("absent")).rejects.toThrow("404");
    await expect(access().etcd(pass, "default", "other").report("cp")).rejects.toThrow("Secret other-etcd");
    const stranger = await loadEndpoint({ kubeconfig: await server.kubeconfigAs("stranger") });
    await expect(access(stranger).etcd(pass, "default", "shop").report("cp")).rejects.toThrow("403");
  });

  test("goes through the kubeconfig's proxy, and still verifies the API server", async () => {
    let tunnels = 0;
    const proxy = createProxy().on("connect", (_request, client) => {
      tunnels++;
      const target = connect(Number(new URL(endpoint.server).port), "127.0.0.1");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client
        .on("error", () => {})
        .pipe(target.on("error", () => {}))
        .pipe(client);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const proxied = { ...endpoint, proxyUrl: `http://127.0.0.1:${(proxy.address() as any).port}` };
    const report = (through) => access(through).etcd(pass, "default", "shop").report("cp");
    expect((await report(proxied)).members).toHaveLength(1);
    expect(tunnels).toBe(1);
    await expect(report({ ...proxied, serverName: "other.example.com" })).rejects.toThrow("other.example.com");
    proxy.close();
  });
});

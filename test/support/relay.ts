import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import type { ApiServer } from "./sandbox.ts";

/** A way to a server that can be cut, and then swallows what it is sent. */
async function relayTo({ hostname, port }: URL) {
  const sockets = new Set<Socket>();
  let cut = false;
  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => {}));
    if (!cut) pipeline(socket, connect(Number(port), hostname), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const setCut = (value: boolean) => {
    cut = value;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    setCut(true);
  });
  return { host: `127.0.0.1:${(server.address() as any).port}`, setCut };
}

/** Has managers reach these clusters, each a namespace and a name, through one relay. */
export async function relayedKubeconfig({ api, controlPlane: { setup, kubeconfig } }: ApiServer, clusters: string[][]) {
  const relay = await relayTo(new URL(setup.server));
  const data = { value: btoa(kubeconfig.replace(new URL(setup.server).host, relay.host)) };
  for (const [namespace, name] of clusters) {
    const secret = (await api.get(k8s.Secret, namespace, `${name}-kubeconfig`))!;
    await api.patch(secret, { metadata: { ownerReferences: null }, data });
  }
  return relay;
}

import { once } from "node:events";
import { Duplex } from "node:stream";
import { HttpsProxyAgent } from "https-proxy-agent";
import { WebSocket } from "ws";
import { pathOf } from "../kube/live/discovery.ts";
import type { Endpoint } from "../kube/live/endpoint.ts";
import { proxyFor } from "../kube/live/proxy.ts";

const pods = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true, contract: "v1beta2" } as const;
const dataChannel = 0;

/** A stream to a port of a pod in kube-system, through the API server and the kubelet. It lasts until the signal aborts. */
export async function portForward(endpoint: Endpoint, pod: string, port: number, signal: AbortSignal): Promise<Duplex> {
  const { ca, cert, key, headers } = await endpoint.credentials();
  signal.throwIfAborted();
  const proxy = proxyFor(endpoint);
  const url = `${endpoint.server.replace(/\/$/, "")}${pathOf(pods, "kube-system", pod)}/portforward?ports=${port}`;
  const tls = { ca, cert, key, servername: endpoint.serverName, rejectUnauthorized: !endpoint.insecure };
  const socket = new WebSocket(url, "v4.channel.k8s.io", {
    ...tls,
    headers: { ...headers, "user-agent": "rollwright" },
    agent: proxy ? new HttpsProxyAgent(proxy) : undefined,
    perMessageDeflate: false,
    maxPayload: 1 << 20,
  });
  const stream = streamOver(socket, `port-forward to pod ${pod}`);
  signal.addEventListener("abort", () => stream.destroy());
  await once(stream, "open", { signal });
  return stream;
}

/** Each message starts with its channel, data or error, and each channel starts with the port in two bytes. */
function streamOver(socket: WebSocket, what: string): Duplex {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk, _encoding, done) => socket.send(Buffer.concat([Buffer.of(dataChannel), chunk]), done),
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });
  const fail = (problem: string): unknown => stream.destroy(new Error(`${what}: ${problem.slice(0, 500)}`));
  const started = new Set<number | undefined>();
  socket.on("message", (message: Buffer) => {
    const [channel] = message;
    const content = message.subarray(started.has(channel) ? 1 : 3);
    started.add(channel);
    if (content.length === 0) return;
    if (channel !== dataChannel) fail(content.toString());
    else if (!stream.push(content)) socket.pause();
  });
  socket.on("open", () => stream.emit("open"));
  socket.on("error", (error) => fail(error.message));
  socket.on("close", () => stream.push(null));
  return stream;
}

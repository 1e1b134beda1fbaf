// Takes the place of src/etcd/port-forward.ts. The in-memory provider forwards ports only over SPDY, but it serves
// every pod of a cluster on the API server's own port, and tells them apart by the TLS server name.
import { once } from "node:events";
import { connect } from "node:net";

export async function portForward(endpoint, _pod, _port, signal) {
  const { hostname, port } = new URL(endpoint.server);
  const socket = connect({ host: hostname, port: Number(port), signal });
  await once(socket, "connect");
  return socket;
}

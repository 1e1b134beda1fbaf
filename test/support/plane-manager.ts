// `run`, for a sandbox's control planes. Their etcd is simulated in the parent process, so this asks there.
import { runManager } from "../../src/cli/run/manager.ts";
import { loadEndpoint } from "../../src/kube/live/kubeconfig.ts";
import { createLogger } from "../../src/kube/live/log.ts";
import { day } from "../../src/kubeadm/pki.ts";

const waiting = new Map();
let lastId = 0;
process.on("message", ({ id, result, error }: any) => {
  const { resolve, reject } = waiting.get(id);
  if (error) reject(new Error(error));
  else resolve(result);
});
process.on("disconnect", () => process.exit(1));

const ask =
  (method: string) =>
  (...args: unknown[]): Promise<any> =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      process.send?.({ id: lastId, method, args });
    });

const controlPlanes = {
  etcd: () => ({ report: ask("report"), moveLeader: ask("moveLeader"), removeMember: ask("removeMember") }),
  certificateExpiry: async () => Date.now() + 365 * day,
};
const endpoint = await loadEndpoint({ kubeconfig: process.argv[2] });
const settings = { endpoint, controlPlanes, systemNamespace: "kube-system", leaseSeconds: 6 };
await runManager({ ...settings, log: createLogger("info") }, new AbortController().signal);

import { kinds } from "../../api/kinds.ts";
import { isDeleting } from "../../api/object.ts";
import type { Cluster } from "../../api/types.ts";
import { type Controller, ignoresStatus } from "../../kube/manager.ts";
import { isPaused } from "../cluster/facts.ts";
import type { Ports } from "../ports.ts";
import { clusterView } from "./context.ts";
import { removeInitLock } from "./init-lock.ts";
import { kubeadmConfigController } from "./kubeadm-config.ts";
import { ensureKubeconfig } from "./secrets.ts";

/** What is done once for a cluster: removing its init lock and, with no control plane to do it, keeping its kubeconfig. */
function clusterBootstrapController({ pki }: Ports): Controller<Cluster> {
  return {
    name: "cluster-bootstrap",
    kind: kinds.Cluster,
    wakesOn: ignoresStatus,
    async reconcile(owner, pass) {
      const { namespace, name } = owner.metadata;
      const cluster = pass.kube.select(kinds.Cluster, namespace, name, clusterView);
      if (!cluster || isPaused(owner, cluster) || isDeleting(owner)) return;
      if (cluster.controlPlaneInitialized) await removeInitLock(pass.kube, namespace, name);
      if (cluster.controlPlaneRef || owner.spec?.topology || !cluster.address) return;
      await ensureKubeconfig(pass, pki, { owner, cluster: name, address: cluster.address });
    },
  };
}

export const bootstrapControllers = (ports: Ports): Controller[] =>
  [kubeadmConfigController(ports), clusterBootstrapController(ports)] as Controller[];

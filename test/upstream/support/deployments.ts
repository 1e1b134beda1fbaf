import { k8s } from "../../../src/api/kubernetes.ts";
import { pause } from "../../../src/kube/live/waiting.ts";
import type { Management } from "./management.ts";
import { upstreamManagers, upstreamPrograms } from "./upstream.ts";

/** Installs upstream's Deployments and, as no kubelet runs here, starts and stops each program as its Deployment says. */
export async function runAsDeployments(management: Management) {
  const { api } = management;
  const stopped = new AbortController();
  const following = upstreamManagers.map(async (name) => {
    const find = (kind: string) => management.manifests.get(name)!.find((object) => object.kind === kind);
    const deployment = find("Deployment");
    deployment.spec.template.spec.containers[0].args = [`--feature-gates=${upstreamPrograms[name].gates}`];
    await api.create(find("Namespace"));
    await api.create(deployment);
    const follow = async () => {
      while (await pause(500, stopped.signal)) {
        const { spec } = (await api.get(k8s.Deployment, deployment.metadata.namespace, deployment.metadata.name))!;
        const wanted = spec!.replicas! > 0;
        if (wanted !== management.programs.get(name)!.running)
          await (wanted ? management.start : management.stop)(name);
      }
    };
    return { ended: follow() };
  });
  const loops = await Promise.all(following);
  return async () => {
    stopped.abort();
    await Promise.all(loops.map(({ ended }) => ended));
  };
}

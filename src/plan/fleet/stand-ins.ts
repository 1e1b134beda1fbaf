import { conditionOf, verdict, withConditions } from "../../api/conditions.ts";
import type { Finding } from "../../api/finding.ts";
import { valueAt } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import { controllerOf, idOf, isDeleting } from "../../api/object.ts";
import type { Cluster, KubeadmConfig, Machine } from "../../api/types.ts";
import { clusterSecret } from "../../controllers/bootstrap/secrets.ts";
import { cleanupHook, healthConditions } from "../../controllers/control-plane/keys.ts";
import type { Controller } from "../../kube/manager.ts";
import { secretsNeededBy } from "../../kubeadm/sources.ts";
import { deletionHooksOf } from "../../rollout/marks.ts";
import { simulatedPki } from "../../simulator/pki.ts";
import type { World } from "../../simulator/world.ts";

/** The control plane's controller answers for these itself. */
const ownGates = healthConditions(false);

const secretsAssumed = (objects: string[]): Finding => ({
  severity: "warning",
  code: "MissingContext",
  message:
    "New machines take a file or password from a Secret key that no machine has used yet, and that the plan has not seen. It takes the key to exist.",
  fix: "Check that it does: no new machine starts without it.",
  objects,
});

/** Plays the controllers that a fleet relies on and that we know nothing about, and says where it had to. */
export class StandIns {
  /** Until this is set, the fleet is only being built, and nothing is a guess about the change. */
  reporting = false;
  readonly #world: World;
  readonly #findings = new Map<string, Finding>();
  readonly #assumedSecrets = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    world.surroundings.add(this.#forMachines);
    world.api.listen(kinds.KubeadmConfig, (before, after) => {
      if (after && before?.spec !== after.spec) this.#supplySecrets(after);
    });
  }

  get findings(): Finding[] {
    const objects = [...this.#assumedSecrets];
    return [...this.#findings.values(), ...(objects.length > 0 ? [secretsAssumed(objects)] : [])];
  }

  /** No real key is needed to plan, and none is ever parsed. */
  async supplyCertificates(cluster: Cluster): Promise<void> {
    const { api, clock } = this.#world;
    const { name, namespace } = cluster.metadata;
    const { cert, key } = await simulatedPki.createAuthority({
      commonName: name,
      algorithm: "RSA-2048",
      now: clock.now(),
      days: 3650,
    });
    for (const purpose of ["ca", "etcd", "proxy", "sa", "apiserver-etcd-client"]) {
      const { metadata, ...secret } = clusterSecret(cluster, name, `${name}-${purpose}`, {
        "tls.crt": cert,
        "tls.key": key,
      });
      api.put({ ...secret, metadata: { ...metadata, ownerReferences: undefined } });
    }
    const kubeconfig = api.peek(k8s.Secret, namespace, `${name}-kubeconfig`);
    if (kubeconfig) api.drop(kubeconfig);
  }

  /** Providers write some of these at run time, and users rarely pass the rest. */
  #supplySecrets({ metadata: { namespace }, spec = {} }: KubeadmConfig): void {
    const { api } = this.#world;
    for (const { name, key } of secretsNeededBy(spec)) {
      const secret = api.peek(k8s.Secret, namespace, name) ?? {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name, namespace },
      };
      if (secret.data?.[key] !== undefined) continue;
      api.put({ ...secret, data: { ...secret.data, [key]: "eA==" } });
      if (this.reporting && valueAt(secret, "stringData", key) === undefined) this.#assumedSecrets.add(idOf(secret));
    }
  }

  #guess(machine: Machine, code: string, message: string, fix: string): void {
    if (!this.reporting) return;
    const finding = this.#findings.get(message) ?? { severity: "unknown", code, message, fix, objects: [] };
    const pool = this.#world.pools.poolOf(machine)?.id;
    if (pool && !finding.objects.includes(pool)) finding.objects.push(pool);
    this.#findings.set(message, finding);
  }

  readonly #forMachines: Controller<Machine> = {
    name: "stand-in",
    kind: kinds.Machine,
    concerns: (machine) =>
      machine.spec.readinessGates !== undefined || (isDeleting(machine) && machine.metadata.annotations !== undefined),
    reconcile: async (machine, { kube, now }) => {
      if (isDeleting(machine)) {
        const hooks = [annotations.preDrainHookPrefix, annotations.preTerminateHookPrefix]
          .flatMap((prefix) => deletionHooksOf(machine, prefix))
          .filter((hook) => hook !== cleanupHook || controllerOf(machine)?.kind !== "KubeadmControlPlane");
        for (const hook of hooks) {
          const message = `Each deletion waits until another controller removes the hook ${hook}. The figures assume that it does so at once.`;
          this.#guess(machine, "DeletionHookNotModelled", message, "Check that the hook's controller is running.");
        }
        await kube.patch(machine, { metadata: { annotations: Object.fromEntries(hooks.map((hook) => [hook, null])) } });
        return;
      }
      const gates = machine.status?.nodeRef ? (machine.spec.readinessGates ?? []) : [];
      const unanswered = gates.filter(
        ({ conditionType }) => !ownGates.includes(conditionType) && !conditionOf(machine, conditionType),
      );
      if (unanswered.length === 0) return;
      for (const { conditionType } of unanswered) {
        const message = `A machine is available only once another controller sets its readiness gate ${conditionType}. The figures assume that it does so at once.`;
        this.#guess(
          machine,
          "ReadinessGateNotModelled",
          message,
          "Check that the gate's controller is running, and will pass the new machines.",
        );
      }
      const passed = unanswered.map(({ conditionType, polarity }) =>
        verdict(conditionType, polarity !== "Negative", "Assumed"),
      );
      await kube.setStatus(machine, { ...machine.status, conditions: withConditions(machine, passed, now) });
    },
  };
}

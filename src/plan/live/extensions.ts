import { messageOf } from "../../api/errors.ts";
import type { Finding } from "../../api/finding.ts";
import { kinds } from "../../api/kinds.ts";
import { k8s } from "../../api/kubernetes.ts";
import type { Kind, KubeObject } from "../../api/object.ts";
import { extensionIn, HookClient } from "../../hooks/client.ts";
import type { Hooks } from "../../hooks/port.ts";
import type { HookName, HookRequest, HookResponse } from "../../hooks/wire.ts";
import { Cache } from "../../kube/cache.ts";
import { Kube } from "../../kube/client.ts";
import { MemoryApi } from "../../kube/memory.ts";
import { type Api, failedWith } from "../../kube/port.ts";
import { untracked } from "../../kube/topic.ts";
import { VirtualClock } from "../../simulator/clock.ts";
import { listOurs } from "./fleet.ts";

const inPlaceQuestions: HookName[] = ["CanUpdateMachine", "CanUpdateMachineSet"];

/** These only answer. Calling any other could start an update, a backup or a migration. */
const questions: HookName[] = [
  ...inPlaceQuestions,
  "GeneratePatches",
  "DiscoverVariables",
  "ValidateTopology",
  "GenerateUpgradePlan",
];

const upgradeGates: HookName[] = [
  "BeforeClusterUpgrade",
  "BeforeControlPlaneUpgrade",
  "AfterControlPlaneUpgrade",
  "BeforeWorkersUpgrade",
  "AfterWorkersUpgrade",
];

/** A snapshot of the ExtensionConfigs, over which the hook client still reads certificates from the cluster. */
class Snapshot extends MemoryApi {
  readonly #live: Api;

  constructor(live: Api, objects: KubeObject[]) {
    super(new VirtualClock(0));
    this.#live = live;
    for (const object of objects) this.put(object);
  }

  override get<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined, name: string) {
    return this.#live.get(kind, namespace, name);
  }
}

/** A live cluster's extensions, as a plan may use them. What cannot be asked becomes an `unknown` finding. */
export class Extensions implements Hooks {
  readonly #client = new HookClient();
  readonly #kube: Kube;
  readonly #refusal: Error | undefined;
  readonly #answers = new Map<string, Promise<unknown>>();
  readonly #failures = new Map<string, unknown>();
  readonly #findings = new Map<string, Finding>();

  static async of(api: Api): Promise<Extensions> {
    try {
      const configs = (await listOurs(api, kinds.ExtensionConfig)) ?? [];
      const selects = configs.some(({ spec }) => Object.keys(spec.namespaceSelector ?? {}).length > 0);
      return new Extensions(new Snapshot(api, [...configs, ...(selects ? await api.list(k8s.Namespace) : [])]));
    } catch (error) {
      if (!failedWith(error, 403)) throw error;
      return new Extensions(new Snapshot(api, []), error as Error);
    }
  }

  private constructor(snapshot: Snapshot, refusal?: Error) {
    this.#kube = new Kube(new Cache(snapshot), untracked);
    this.#refusal = refusal;
  }

  get findings(): Finding[] {
    return [...this.#findings.values()];
  }

  handlers(_kube: Kube, hook: HookName, namespace: string): string[] {
    return questions.includes(hook) ? this.#handlers(hook, namespace) : [];
  }

  call<H extends HookName>(
    _kube: Kube,
    hook: H,
    handler: string,
    request: HookRequest<H>,
    settings?: Record<string, string>,
  ) {
    if (!questions.includes(hook)) throw new Error(`A plan never calls ${hook}`);
    const key = JSON.stringify([hook, handler, request, settings]);
    const answer = this.#answers.get(key) ?? this.#ask(hook, handler, request, settings);
    this.#answers.set(key, answer);
    return answer as Promise<HookResponse<H>>;
  }

  /** Notes the hooks that may hold up an upgrade of a class-built cluster for as long as they like. */
  noteUpgradeIn(namespace: string): void {
    for (const hook of upgradeGates) {
      for (const handler of this.#handlers(hook, namespace)) {
        this.#note(
          handler,
          `${hook} handler ${handler} may hold up the upgrade. A plan does not call it, since it may act.`,
          "Check that the extension will let the upgrade through.",
        );
      }
    }
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  #handlers(hook: HookName, namespace: string): string[] {
    try {
      if (this.#refusal) throw this.#refusal;
      return this.#client.handlers(this.#kube, hook, namespace);
    } catch (error) {
      this.#note(
        "",
        `It is not known which extensions take part: ${messageOf(error)}`,
        "Allow `list` on extensionconfigs and namespaces, and check that each extension is discovered.",
      );
      return [];
    }
  }

  async #ask<H extends HookName>(hook: H, handler: string, request: HookRequest<H>, settings?: Record<string, string>) {
    try {
      // One timeout is enough: a fleet would wait it out once for each pool.
      if (this.#failures.has(handler)) throw this.#failures.get(handler);
      return await this.#client.call(this.#kube, hook, handler, request, settings);
    } catch (error) {
      this.#failures.set(handler, error);
      const inPlace = inPlaceQuestions.includes(hook);
      const fix = `Run the plan where the extension can be reached${inPlace ? ", or describe it with --rules" : ""}.`;
      this.#note(
        handler,
        `${messageOf(error)}.${inPlace ? " The figures assume that nothing is updated in place." : ""}`,
        fix,
      );
      if (inPlace) return {};
      throw error;
    }
  }

  #note(handler: string, message: string, fix: string): void {
    const objects = handler ? [`ExtensionConfig/${extensionIn(handler)}`] : [];
    this.#findings.set(handler, { severity: "unknown", code: "ExtensionNotAsked", message, fix, objects });
  }
}

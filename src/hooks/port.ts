import type { Kube } from "../kube/client.ts";
import type { HookName, HookRequest, HookResponse } from "./wire.ts";

/** How controllers reach Runtime SDK extensions. */
export interface Hooks {
  /**
   * The handlers of a hook that serve a namespace, each as `<handler>.<extensionConfig>`. It throws while an
   * extension that might serve it has never been discovered: "none yet" must not read as "none". With
   * `like`, only that handler's extension counts.
   */
  handlers(kube: Kube, hook: HookName, namespace: string, like?: string): string[];
  /**
   * Calls one handler, and throws unless it answers Success. The failure policy Ignore never hides an
   * error of an in-place hook or of GeneratePatches. `settings` lie over those of the ExtensionConfig.
   */
  call<H extends HookName>(
    kube: Kube,
    hook: H,
    handler: string,
    request: HookRequest<H>,
    settings?: Record<string, string>,
  ): Promise<HookResponse<H>>;
}

import { type Verdict, verdict, withConditions } from "../api/conditions.ts";
import { messageOf } from "../api/errors.ts";
import { annotations } from "../api/keys.ts";
import { kinds } from "../api/kinds.ts";
import { hasAnnotation, isDeleting } from "../api/object.ts";
import type { ExtensionConfig } from "../api/types.ts";
import type { HookClient } from "../hooks/client.ts";
import { injectCaAnnotation, readNamedSecret } from "../hooks/secrets.ts";
import type { Kube } from "../kube/client.ts";
import { type Controller, ignoresStatus } from "../kube/manager.ts";
import { failedWith } from "../kube/port.ts";

/** Nothing announces a new release of an extension or a rotated CA, so both are polled. */
const pollInterval = 60_000;

/** Discovers each extension's handlers. Only a live manager runs it: a plan takes the handlers as it finds them. */
export const extensionConfigController = (client: Pick<HookClient, "discover">): Controller<ExtensionConfig> => ({
  name: "extension-config",
  kind: kinds.ExtensionConfig,
  wakesOn: ignoresStatus,
  async reconcile(observed, pass) {
    if (isDeleting(observed)) return;
    let config = observed;
    const paused = hasAnnotation(config, annotations.paused);
    // Without an answer the known handlers stay: losing them would turn in-place updates into replacements.
    const report = (verdicts: Verdict[], handlers = config.status?.handlers) => {
      const all = [...verdicts, verdict("Paused", paused, paused ? "Paused" : "NotPaused")];
      const conditions = withConditions(config, all, pass.now);
      return pass.kube.setStatus(config, { ...config.status, conditions, handlers });
    };
    if (paused) return void (await report([]));
    try {
      config = await injectCa(pass.kube, config);
      const found = await client.discover(pass.kube, config);
      const handlers = found.map((handler) => ({ ...handler, name: `${handler.name}.${config.metadata.name}` }));
      await report([verdict("Discovered", true, "Discovered")], handlers);
    } catch (error) {
      if (failedWith(error, 409)) throw error;
      await report([verdict("Discovered", false, "NotDiscovered", `Discovery failed: ${messageOf(error)}`)]);
      throw error;
    }
    pass.checkAt(pass.now + pollInterval);
  },
});

async function injectCa(kube: Kube, config: ExtensionConfig): Promise<ExtensionConfig> {
  const [ca] = (await readNamedSecret(kube.api, config, injectCaAnnotation, ["ca.crt"])) ?? [];
  return ca ? kube.patch(config, { spec: { clientConfig: { caBundle: ca.toString("base64") } } }) : config;
}

import { onTestFinished, vi } from "vitest";
import { conditionOf } from "../../src/api/conditions.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { extensionConfigController } from "../../src/controllers/extension-config.ts";
import { HookClient } from "../../src/hooks/client.ts";
import { Cache } from "../../src/kube/cache.ts";
import { Kube } from "../../src/kube/client.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { Manager } from "../../src/kube/manager.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { untracked } from "../../src/kube/topic.ts";
import { toBase64 } from "../../src/kubeadm/encoding.ts";
import { x509Pki } from "../../src/kubeadm/x509.ts";

/** A CA, with a server certificate for 127.0.0.1 and a client certificate. */
export async function certificates() {
  const terms = { algorithm: "ECDSA-P256", now: Date.now(), days: 1 } as const;
  const ca = await x509Pki.createAuthority({ ...terms, commonName: "test" });
  const server = await x509Pki.issue(ca, { ...terms, commonName: "server", usages: ["server"], hosts: ["127.0.0.1"] });
  return { ca, server, client: await x509Pki.issue(ca, { ...terms, commonName: "client", usages: ["client"] }) };
}

/** The manager's side of the Runtime SDK, on an in-memory API, for the length of one test. */
export function hookCaller(options = {}, api = new MemoryApi(systemClock)) {
  const cache = new Cache(api);
  const client = new HookClient(options);
  const manager = new Manager({ cache, clock: systemClock });
  manager.add(extensionConfigController(client));
  cache.store(k8s.Namespace);
  const kube = new Kube(cache, untracked);
  onTestFinished(async () => {
    await Promise.all([manager.stop(), client.close()]);
    cache.stop();
  });
  const config = (name = "test") => api.peek(kinds.ExtensionConfig, undefined, name)!;
  /** The ExtensionConfig's Discovered condition, once there is one. */
  const discovery = (name = "test") =>
    vi.waitUntil(() => conditionOf(config(name), "Discovered"), { timeout: 15_000, interval: 5 });
  return {
    api,
    manager,
    config,
    discovery,
    handlers: (hook, namespace = "default", like?) => client.handlers(kube, hook, namespace, like),
    call: (hook, handler: string, request = {}, settings?): Promise<any> =>
      client.call(kube, hook, handler, request, settings),
    async register(url: string, ca?: string, { spec = {}, annotations = {} } = {}) {
      const { apiVersion, kind } = kinds.ExtensionConfig;
      const clientConfig = { url, caBundle: ca && toBase64(ca) };
      await api.create({ apiVersion, kind, metadata: { name: "test", annotations }, spec: { clientConfig, ...spec } });
      return discovery();
    },
  };
}

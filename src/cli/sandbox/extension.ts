import { setTimeout as delay } from "node:timers/promises";
import { serveHooks } from "../../hooks/server.ts";
import type { Cache } from "../../kube/cache.ts";
import type { Log } from "../../kube/live/log.ts";
import { aborted } from "../../kube/live/waiting.ts";
import { x509Pki } from "../../kubeadm/x509.ts";
import { sameCluster } from "../../sandbox/provider.ts";
import { registrationOf, serverCredential } from "../../updater/identity.ts";
import type { Rule } from "../../updater/rules.ts";
import { startUpdater } from "../../updater/updater.ts";

interface Surroundings {
  cache: Cache;
  /** How long each rule takes. */
  seconds: number;
  log: Log;
  signal: AbortSignal;
}

const name = "rollwright-sandbox";

/** Serves and registers the real updater. There is no machine to run a command on, so each rule just takes time. */
export async function serveRules(rules: Rule[], surroundings: Surroundings): Promise<{ stopped: Promise<void> }> {
  const { cache, seconds, log, signal } = surroundings;
  const authority = await x509Pki.createAuthority({
    commonName: name,
    algorithm: "ECDSA-P256",
    now: Date.now(),
    days: 365,
  });
  const run = (): Promise<void> => delay(seconds * 1000, undefined, { signal });
  const updater = startUpdater({ rules, cache, workload: sameCluster, run }, log);
  const credential = await serverCredential(authority, "127.0.0.1");
  const server = await serveHooks({ ...credential, clientCa: authority.cert, port: 0, handlers: updater.handlers });
  const stopped = aborted(signal).then(async () => void (await Promise.all([server.close(), updater.stop()])));
  const registration = { name, url: `https://127.0.0.1:${server.port}`, secretNamespaces: ["kube-system"] };
  for (const object of await registrationOf(authority, registration)) await cache.api.apply(object, name);
  return { stopped };
}

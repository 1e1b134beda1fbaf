import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { program } from "../../support/needs.ts";

const topology = "ClusterTopology=true";

/** Each program by its file name: where its manifests are in upstream's checkout, and the features that it needs. */
export const upstreamPrograms = {
  "core-manager": { folder: "core", gates: `${topology},InPlaceUpdates=true,RuntimeSDK=true` },
  "kubeadm-bootstrap-manager": { folder: "bootstrap/kubeadm", gates: topology },
  "kubeadm-control-plane-manager": { folder: "controlplane/kubeadm", gates: `${topology},InPlaceUpdates=true` },
  "dev-provider": { folder: "test/infrastructure/docker", gates: `${topology},MachinePool=false` },
  "test-extension": { folder: "test/extension", gates: topology },
};
export type UpstreamProgram = keyof typeof upstreamPrograms;
export const upstreamManagers = ["core-manager", "kubeadm-bootstrap-manager", "kubeadm-control-plane-manager"] as const;

function within(variable: string, path: string) {
  const full = join(process.env[variable] ?? "", path);
  if (process.env[variable] && existsSync(full)) return full;
  throw new Error(`${variable} must name a folder that holds ${path}. See docs/upstream-tests.md.`);
}

export const upstreamPath = (name: UpstreamProgram | "clusterctl") => within("UPSTREAM_BIN", name);

/** What upstream would install for a program, with its webhooks pointed at `url` in place of a Service. */
export function manifestsOf(name: UpstreamProgram, url: string, caBundle: string): any[] {
  const folder = within("UPSTREAM_SOURCE", `${upstreamPrograms[name].folder}/config/default`);
  const text = execFileSync(program("kubectl")!, ["kustomize", folder], { encoding: "utf8", maxBuffer: 2 ** 26 });
  const objects: any[] = loadAll(text);
  for (const { webhooks = [], spec } of objects) {
    for (const hook of spec?.conversion?.webhook ? [spec.conversion.webhook] : webhooks) {
      hook.clientConfig = { url: url + hook.clientConfig.service.path, caBundle };
    }
  }
  return objects;
}

import { readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../api/errors.ts";
import { LiveApi } from "../kube/live/api.ts";
import { untrustedEndpoint } from "../kube/live/kubeconfig.ts";
import { contextName } from "./components.ts";
import { privatePrefix } from "./control-plane.ts";

export const kubeconfigIn = (dir: string): string => join(dir, "kubeconfig");

/** Clears away what a killed sandbox left. It refuses a folder that is in use, or holds someone else's kubeconfig. */
export async function claimFolder(dir: string): Promise<void> {
  const path = kubeconfigIn(dir);
  const text = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (text === undefined) return;
  if (!text.includes(`"current-context": "${contextName}"`) && !text.includes(`current-context: ${contextName}\n`)) {
    throw new InputError(`${path} is not a sandbox's, and would be overwritten; choose another --dir`);
  }
  const api = new LiveApi(untrustedEndpoint(text, path), { timeout: 2000 });
  const running = await api.transport.request({ path: "/version" }).then(Boolean, () => false);
  api.close();
  if (running) throw new InputError(`a sandbox is already running in ${dir}`);
  const leftovers = (await readdir(dir)).filter((name) => name.startsWith(privatePrefix));
  await Promise.all([path, ...leftovers.map((name) => join(dir, name))].map((one) => rm(one, { recursive: true })));
}

/** Its appearance says that the sandbox is ready, so it appears whole. */
export async function publishKubeconfig(dir: string, text: string): Promise<void> {
  const draft = join(dir, `${privatePrefix}kubeconfig`);
  await writeFile(draft, text, { mode: 0o600 });
  await rename(draft, kubeconfigIn(dir));
}

import type { RequestOptions } from "node:https";
import { resolve } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { messageOf } from "../../api/errors.ts";
import type { Credentials } from "./endpoint.ts";

export interface PluginUser {
  exec?: {
    apiVersion?: string;
    command?: string;
    env?: { name: string; value: string }[] | null;
    provideClusterInfo?: boolean;
  };
  "auth-provider"?: object;
}

/** Credentials from a user's exec plugin or auth provider. Only these need client-node, which is slow to load. */
export function pluginCredentials(
  user: PluginUser,
  folder: string,
  cluster: { server: string },
): ((rejected: boolean) => Promise<Credentials>) | undefined {
  if (!user.exec && !user["auth-provider"]) return undefined;
  // It keeps a credential until that expires.
  let config: KubeConfig | undefined;
  return async (rejected): Promise<Credentials> => {
    if (!config || rejected) {
      config = new (await import("@kubernetes/client-node")).KubeConfig();
      config.loadFromClusterAndUser(
        { name: "cluster", server: cluster.server, skipTLSVerify: false },
        {
          name: "user",
          authProvider: user["auth-provider"],
          exec: user.exec && invocation(user.exec, folder, cluster),
        },
      );
    }
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options).catch((error) => {
      // A parser's message would quote the output, which is the credential.
      const reason = error instanceof SyntaxError ? "its output is not JSON" : messageOf(error).trim();
      throw new Error(`the kubeconfig's credential plugin failed: ${reason}`);
    });
    const authorization = (options.headers as Record<string, string> | undefined)?.Authorization;
    return {
      cert: options.cert?.toString(),
      key: options.key?.toString(),
      headers: authorization ? { authorization } : {},
    };
  };
}

/** Adds what kubectl does and client-node does not: KUBERNETES_EXEC_INFO, and a path from the kubeconfig's folder. */
function invocation(exec: NonNullable<PluginUser["exec"]>, folder: string, cluster: object): object {
  const { apiVersion, command = "", env, provideClusterInfo } = exec;
  const spec = { interactive: false, cluster: provideClusterInfo ? cluster : undefined };
  const info = { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }) };
  return { ...exec, command: /[/\\]/.test(command) ? resolve(folder, command) : command, env: [...(env ?? []), info] };
}

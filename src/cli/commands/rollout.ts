import type { Command } from "commander";
import { plain } from "../../plan/report/terminal.ts";
import { type ClusterFlags, connect, withClusterFlags } from "../cluster.ts";
import { findPool, pause, restart, resume, retry } from "../steering/actions.ts";

const actions = [
  ["pause", pause, "start no further replacement or update"],
  ["resume", resume, "go on after a pause"],
  ["restart", restart, "replace every machine, inside the pool's budget"],
  ["retry", retry, "try again the machines whose drain timed out"],
] as const;

const examples = `
Examples:
  rollwright rollout pause MachineDeployment/web -n production
  rollwright rollout restart kcp/production-control-plane`;

export function define(command: Command): void {
  withClusterFlags(command, "the pool's namespace (default: the context's)")
    .description("Steer the rollout of a MachineDeployment (md) or a KubeadmControlPlane (kcp).")
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", examples);
  for (const [name, act, description] of actions) {
    command
      .command(name)
      .description(description)
      .argument("<KIND/NAME>")
      .action(async (reference: string) => {
        const flags = command.opts<ClusterFlags>();
        const api = await connect(flags);
        try {
          const pool = await findPool(api, flags.namespace ?? api.transport.endpoint.namespace ?? "default", reference);
          console.log(plain(`${pool.kind}/${pool.metadata.name} ${await act(api, pool)}`));
        } finally {
          api.close();
        }
      });
  }
}

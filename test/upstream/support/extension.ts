import { dirname, join } from "node:path";
import { builtRollwright } from "./build.ts";
import type { Management } from "./management.ts";

const files = (spec) => ({ files: spec?.files });
const templateFiles = ({ spec }) => ({ spec: { template: { spec: files(spec.template.spec) } } });

/** Registers an extension, written with the built `rollwright/hooks`, that changes kubeadm's files in place. */
export async function serveFileUpdates(management: Management) {
  const { serveHooks, mergePatchOf } = await import(join(dirname(builtRollwright()), "hooks.js"));
  const state = {
    /** The machines that it has been asked to update, and not yet let through. */
    waiting: new Set<string>(),
    /** The last message of the day that each machine was given. */
    updated: new Map<string, string>(),
    /** How often it has finished updating each machine. */
    finished: [] as string[],
    allows: (_machine: string) => true,
  };
  const server = await serveHooks({
    ...management.tls.server,
    port: 0,
    handlers: {
      CanUpdateMachineSet: ({ current, desired }) => ({
        bootstrapConfigTemplatePatch: mergePatchOf(
          templateFiles(current.bootstrapConfigTemplate),
          templateFiles(desired.bootstrapConfigTemplate),
        ),
      }),
      CanUpdateMachine: ({ current, desired }) => ({
        bootstrapConfigPatch: mergePatchOf(
          { spec: files(current.bootstrapConfig.spec) },
          { spec: files(desired.bootstrapConfig.spec) },
        ),
      }),
      UpdateMachine({ desired: { machine, bootstrapConfig } }) {
        const { name } = machine.metadata;
        state.waiting.add(name);
        if (!state.allows(name)) return { retryAfterSeconds: 1 };
        state.waiting.delete(name);
        state.updated.set(name, bootstrapConfig.spec.files[0].content);
        state.finished.push(name);
        return { retryAfterSeconds: 0 };
      },
    },
  });
  await management.register("files", `https://127.0.0.1:${server.port}`);
  return Object.assign(state, { close: () => server.close() });
}

export type FileUpdates = Awaited<ReturnType<typeof serveFileUpdates>>;

// Lets a pool's `tags` change without replacing its machines. Run it with: npx tsx extension.ts
import { readFileSync } from "node:fs";
import { type KubeObject, mergePatchOf, serveHooks } from "rollwright/hooks";

type Tagged = { tags?: Record<string, string> };
const tagsIn = ({ spec }: KubeObject) => ({
  spec: { template: { spec: { tags: (spec as { template: { spec: Tagged } }).template.spec.tags } } },
});

const { port } = await serveHooks({
  cert: readFileSync("tls.crt"),
  key: readFileSync("tls.key"),
  port: Number(process.env.PORT ?? 9443),
  handlers: {
    CanUpdateMachineSet: ({ current: { infrastructureMachineTemplate: current }, desired }) => ({
      infrastructureMachineTemplatePatch: mergePatchOf(tagsIn(current), tagsIn(desired.infrastructureMachineTemplate)),
      affectsAvailability: false,
    }),
    UpdateMachine({ desired: { machine, infrastructureMachine } }) {
      // Call your cloud's API here. The same update may be asked for more than once.
      console.log(`tagging ${machine.metadata.name}: ${JSON.stringify((infrastructureMachine.spec as Tagged).tags)}`);
      return { retryAfterSeconds: 0 };
    },
  },
});
console.log(`listening on https://127.0.0.1:${port}`);

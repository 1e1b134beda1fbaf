import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { mergePatch } from "../../src/api/json.ts";

const example = (name: string) =>
  loadAll(readFileSync(join(import.meta.dirname, "../../examples", name), "utf8")) as any[];
export const rulesFile = "examples/rules/sandbox.yaml";
export const [rulesDocument] = example("rules/sandbox.yaml");

/** Merge patches by kind. */
export type Edits = Record<string, object>;
export const edited = (objects: any[], edits: Edits) =>
  objects.map((object) => mergePatch(object, edits[object.kind] ?? {}));

/** The manifests of the sandbox example, in a namespace of their own, with pods that keep to their own nodes. */
export function examplePool(namespace: string, edits: Edits = {}) {
  const kubeletExtraArgs = [{ name: "node-labels", value: `pool=${namespace}` }];
  const placed = edited(
    ["cluster", "pool", "workloads"].flatMap((name) => example(`sandbox/${name}.yaml`)),
    {
      KubeadmConfigTemplate: {
        spec: { template: { spec: { joinConfiguration: { nodeRegistration: { kubeletExtraArgs } } } } },
      },
      Deployment: { spec: { template: { spec: { nodeSelector: { pool: namespace } } } } },
    },
  );
  let manifests = edited(placed, edits).map((object) => mergePatch(object, { metadata: { namespace } }));
  return {
    manifests: () => manifests,
    /** Gives the objects that it changed. */
    edit(changes: Edits, ...added: any[]) {
      manifests = [...edited(manifests, changes), ...added];
      return manifests.filter(({ kind }) => kind in changes);
    },
    /** A copy of one of its objects, under another name. */
    copy: (kind: string, name: string, spec: object) =>
      mergePatch(
        manifests.find((object) => object.kind === kind),
        { metadata: { name }, spec },
      ),
  };
}

/** Each of these changes is new in each round. The example's rules take a version in place, and a user without a drain. */
type ChangeOf = (pool: Pick<ReturnType<typeof examplePool>, "copy">, round?: number) => [Edits, ...added: any[]];
const template = (spec: object) => ({ MachineDeployment: { spec: { template: { spec } } } });

export const newImage: ChangeOf = (pool, round = 1) => [
  template({ infrastructureRef: { name: `next-${round}` } }),
  pool.copy("SandboxMachineTemplate", `next-${round}`, { template: { spec: { image: `linux-${round + 1}` } } }),
];

export const newUser: ChangeOf = (pool, round = 1) => [
  template({ bootstrap: { configRef: { name: `next-${round}` } } }),
  pool.copy("KubeadmConfigTemplate", `next-${round}`, { template: { spec: { users: [{ name: `oncall${round}` }] } } }),
];

export const newVersion: ChangeOf = (_pool, round = 1) => [template({ version: `v1.34.${round}` })];

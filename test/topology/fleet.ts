// The example class and cluster, and a scripted extension, for tests of topologies.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { conditionOf } from "../../src/api/conditions.ts";
import { mergePatch } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { manifestsIn } from "../../src/input/manifests.ts";
import { sourceOf } from "../../src/input/sources.ts";

export const examples = join(import.meta.dirname, "../../examples/cluster-class");

export const objectsIn = (path: string, text: string): any[] =>
  manifestsIn([sourceOf(path, Buffer.from(text))], "default").objects;

export const manifests = (path: string) => objectsIn(path, readFileSync(path, "utf8"));

const standard = [...manifests(`${examples}/before/class.yaml`), ...manifests(`${examples}/before/cluster.yaml`)];

/** A copy of the objects, changed by `edit`, which is given the first of each kind. */
export function edited(edit: (byKind: any) => unknown, objects = standard): any[] {
  const copy = structuredClone(objects);
  edit(Object.fromEntries(copy.toReversed().map((object) => [object.kind, object])));
  return copy;
}

export const withTopology = (topology, objects = standard) =>
  objects.map((object) => (object.kind === "Cluster" ? mergePatch(object, { spec: { topology } }) : object));

export const worker = (name, rest = {}) => ({ name, class: "worker", replicas: 1, ...rest });

/** One machine in each of the control plane, "web" and "batch". */
export const small = withTopology({
  controlPlane: { replicas: 1 },
  workers: { machineDeployments: [worker("web"), worker("batch")] },
});

export const clusterIn = ({ api }) => api.peek(kinds.Cluster, "default", "shop");
export const progressOf = (scenario) => conditionOf<any>(clusterIn(scenario), "TopologyReconciled");
export const setTopology = (scenario, topology) => scenario.patch(clusterIn(scenario), { spec: { topology } });

/** A Hooks port with one handler for each function in `answers`, which may be changed as a test goes. */
export function extension(answers) {
  const calls: { hook: string; request: any }[] = [];
  return {
    calls,
    handlers: (_, hook) => (answers[hook] ? ["handler.test"] : []),
    async call(_, hook, _handler, request, settings) {
      calls.push({ hook, request });
      return (await answers[hook](request, settings)) ?? {};
    },
  };
}

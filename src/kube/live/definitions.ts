import { setTimeout as delay } from "node:timers/promises";
import type { KubeObject } from "../../api/object.ts";
import { failedWith } from "../port.ts";
import type { LiveApi } from "./api.ts";

interface DefinitionSpec {
  group: string;
  names: { kind: string };
  versions: { name: string; served: boolean }[];
}

/** Applies CustomResourceDefinitions, and waits until the server serves them. */
export async function installDefinitions(api: LiveApi, definitions: KubeObject[], manager: string): Promise<void> {
  await Promise.all(definitions.map((definition) => api.apply(definition, manager)));
  const deadline = Date.now() + 60_000;
  for (const definition of definitions) {
    const { group, names, versions } = definition.spec as DefinitionSpec;
    const apiVersion = `${group}/${versions.find(({ served }) => served)?.name}`;
    for (;;) {
      try {
        await api.resolve({ group, kind: names.kind, apiVersion });
        break;
      } catch (error) {
        if (!failedWith(error, 404) || Date.now() > deadline) throw error;
        await delay(50);
      }
    }
  }
}

import { parseObject } from "../api/parse.ts";
import { type Input, objectsIn } from "./objects.ts";
import { withCheckedMetadata } from "./shapes.ts";
import type { Source } from "./sources.ts";

/** A fleet's objects: ours checked and in v1beta2, and the rest as they are. */
export const manifestsIn = (sources: Source[], namespace = "default"): Input =>
  objectsIn(sources, namespace, (object) => parseObject(withCheckedMetadata(object)));

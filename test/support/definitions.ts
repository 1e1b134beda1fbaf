import { definitionOf } from "../../src/sandbox/definitions.ts";

/** A CRD that takes any fields, in a group of its own for tests. */
export const testDefinition = (kind: string, { group = "example.com", versions = ["v1"], labels = {} } = {}) =>
  definitionOf({ group, kind, versions, labels });

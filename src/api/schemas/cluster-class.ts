import * as z from "zod/mini";
import { controlPlaneSettings, deploymentSettings, machinePoolSettings } from "./cluster.ts";
import {
  anyJson,
  filledList,
  flag,
  int64,
  keyedList,
  later,
  list,
  marked,
  options,
  struct,
  text,
  textMap,
} from "./fields.ts";
import { healthCheckFields, poolHealthCheckFields } from "./health-check.ts";
import { templateMetadata } from "./labels.ts";
import { gates } from "./machine.ts";
import { controlPlaneRolloutFields, poolRolloutFields } from "./rollout.ts";
import { distinct, notBoth, notEmpty, ruled } from "./rules.ts";
import { groupVersion, kindName, kubernetesVersion, observed, statusOf, templateReference } from "./shared.ts";

/** One level of a variable's schema. A CRD cannot recurse, so deeper levels are plain JSON. */
const variableSchema = later(() => {
  const reason = z.enum(["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"]);
  const rule = struct(
    { rule: text(4096) },
    {
      message: text(512),
      messageExpression: text(1024),
      reason: marked(reason, { default: "FieldValueInvalid" }),
      fieldPath: text(512),
    },
  );
  return options({
    description: text(4096),
    example: anyJson,
    type: z.enum(["object", "array", "string", "integer", "number", "boolean"]),
    properties: anyJson,
    additionalProperties: anyJson,
    maxProperties: int64,
    minProperties: int64,
    required: list(text(256), 1000),
    items: anyJson,
    maxItems: int64,
    minItems: int64,
    uniqueItems: flag,
    format: text(32),
    maxLength: int64,
    minLength: int64,
    pattern: text(512),
    maximum: int64,
    exclusiveMaximum: flag,
    minimum: int64,
    exclusiveMinimum: flag,
    enum: list(anyJson, 100),
    default: anyJson,
    allOf: anyJson,
    oneOf: anyJson,
    anyOf: anyJson,
    not: anyJson,
    "x-kubernetes-preserve-unknown-fields": flag,
    "x-kubernetes-int-or-string": flag,
    "x-kubernetes-validations": keyedList(rule, 100, "rule"),
    "x-metadata": templateMetadata,
  });
});

const variable = <S extends z.core.$ZodShape>(identity: S) =>
  struct(
    { ...identity, required: flag, schema: struct({ openAPIV3Schema: variableSchema }) },
    { deprecatedV1Beta1Metadata: templateMetadata },
  );

const patch = later(() => {
  const classes = options({ names: list(text(256), 100) });
  const selector = struct({
    apiVersion: groupVersion,
    kind: kindName,
    matchResources: ruled(
      options({
        controlPlane: flag,
        infrastructureCluster: flag,
        machineDeploymentClass: classes,
        machinePoolClass: classes,
      }),
      notEmpty,
    ),
  });
  const operation = struct(
    { op: z.enum(["add", "replace", "remove"]), path: text(512) },
    {
      value: anyJson,
      valueFrom: ruled(options({ variable: text(256), template: text(10240) }), notBoth("variable", "template")),
    },
  );
  return struct(
    { name: text(256) },
    {
      description: text(1024),
      enabledIf: text(256),
      definitions: list(
        struct({ selector, jsonPatches: filledList(ruled(operation, notBoth("value", "valueFrom")), 100) }),
        100,
      ),
      external: options({
        generatePatchesExtension: text(512),
        validateTopologyExtension: text(512),
        discoverVariablesExtension: text(512),
        settings: textMap,
      }),
    },
  );
});

export const clusterClassSpec = later(() => {
  const template = { templateRef: templateReference };
  const naming = options({ template: text(1024) });
  const bootstrap = struct(template);
  const worker = { class: text(256), infrastructure: struct(template) };
  return struct(
    {
      infrastructure: struct(template, { naming }),
      controlPlane: struct(template, {
        ...controlPlaneSettings,
        machineInfrastructure: struct(template),
        healthCheck: options(healthCheckFields),
        naming,
        rollout: options(controlPlaneRolloutFields),
      }),
    },
    {
      workers: options({
        machineDeployments: keyedList(
          struct(
            { ...worker, bootstrap },
            {
              ...deploymentSettings,
              healthCheck: options(poolHealthCheckFields),
              naming,
              rollout: options(poolRolloutFields),
            },
          ),
          100,
          "class",
        ),
        machinePools: keyedList(struct(worker, { ...machinePoolSettings, bootstrap, naming }), 100, "class"),
      }),
      variables: ruled(list(variable({ name: text(256) }), 1000), distinct("name")),
      patches: ruled(list(patch, 1000), distinct("name")),
      availabilityGates: gates,
      kubernetesVersions: list(kubernetesVersion, 100),
      upgrade: options({ external: options({ generateUpgradePlanExtension: text(512) }) }),
    },
  );
});

export const clusterClassStatus = later(() => {
  const definitions = list(variable({ from: text(256) }), 100);
  const variables = list(struct({ name: text(256), definitions }, { definitionsConflict: flag }), 1000);
  return statusOf({ ...observed, variables }, {});
});

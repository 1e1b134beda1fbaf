import { anyJson, anyText, flag, int64, later, list, struct, time } from "./fields.ts";
import { labelFields } from "./labels.ts";
import { namespaceName, shortName, subdomain } from "./shared.ts";

const bookkeeping = {
  generateName: anyText,
  uid: anyText,
  resourceVersion: anyText,
  selfLink: anyText,
  generation: int64,
  creationTimestamp: time,
  deletionTimestamp: time,
  deletionGracePeriodSeconds: int64,
  finalizers: list(anyText),
  ownerReferences: later(() =>
    list(
      struct(
        { apiVersion: anyText, kind: anyText, name: anyText },
        { uid: anyText, controller: flag, blockOwnerDeletion: flag },
      ),
    ),
  ),
  managedFields: anyJson,
};

/** The names of these kinds go into labels, which hold less. */
const namedInLabels = ["Cluster", "MachineDeployment", "ExtensionConfig"];

export const metadataOf = (kind: string) =>
  struct(
    { name: namedInLabels.includes(kind) ? shortName : subdomain },
    { namespace: namespaceName, ...labelFields, ...bookkeeping },
  );

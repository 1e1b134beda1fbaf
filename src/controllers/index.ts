import type { Controller } from "../kube/manager.ts";
import { bootstrapControllers } from "./bootstrap/index.ts";
import { clusterController, connectionController } from "./cluster/cluster.ts";
import { controlPlaneControllers } from "./control-plane/index.ts";
import { healthCheckControllers } from "./health-check/index.ts";
import { machineController } from "./machine/machine.ts";
import { updateController } from "./machine/update.ts";
import { withdrawalController } from "./machine/withdrawal.ts";
import { machinePoolController } from "./machine-pool/index.ts";
import { deploymentController } from "./pool/deployment.ts";
import { memberController } from "./pool/member.ts";
import { setController } from "./pool/set.ts";
import type { Ports } from "./ports.ts";
import { resourceSetControllers } from "./resource-set/index.ts";
import { topologyControllers } from "./topology/index.ts";

/** The controllers that both `run` and `plan` start. */
export const rolloutControllers = (ports: Ports): Controller[] => [
  clusterController(ports),
  connectionController(ports),
  deploymentController(ports),
  setController(ports),
  memberController,
  machineController(ports),
  withdrawalController(ports),
  updateController(ports),
  ...bootstrapControllers(ports),
  ...controlPlaneControllers(ports),
  ...healthCheckControllers(ports),
  ...topologyControllers(ports),
];

/** `run` adds those whose work is a provider's or an add-on's, and so no part of a plan. */
export const allControllers = (ports: Ports): Controller[] => [
  ...rolloutControllers(ports),
  machinePoolController(ports),
  ...resourceSetControllers(ports),
];

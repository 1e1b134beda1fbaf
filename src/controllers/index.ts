import type { Controller } from "../kube/manager.ts";
import { bootstrapControllers } from "./bootstrap/index.ts";
import { clusterController, connectionController } from "./cluster/cluster.ts";
import { controlPlaneControllers } from "./control-plane/index.ts";
import { healthCheckControllers } from "./health-check/index.ts";
import { machineController } from "./machine/machine.ts";
import { updateController } from "./machine/update.ts";
import { withdrawalController } from "./machine/withdrawal.ts";
import { deploymentController } from "./pool/deployment.ts";
import { memberController } from "./pool/member.ts";
import { setController } from "./pool/set.ts";
import type { Ports } from "./ports.ts";

/** The controllers that both `run` and `plan` start. */
export const allControllers = (ports: Ports): Controller[] => [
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
];

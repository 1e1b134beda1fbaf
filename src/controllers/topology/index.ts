import type { Controller } from "../../kube/manager.ts";
import type { Ports } from "../ports.ts";
import { clusterClassController } from "./cluster-class.ts";
import { finalizerControllers } from "./sweep.ts";
import { topologyController } from "./topology.ts";

export const topologyControllers = (ports: Ports): Controller[] =>
  [clusterClassController(ports), topologyController(ports), ...finalizerControllers] as Controller[];

import type { Pass } from "../../kube/manager.ts";
import type { ManagedCluster } from "../../topology/members.ts";
import type { Ports } from "../ports.ts";
import type { Memory } from "./memory.ts";

/** One pass over one cluster. */
export interface Context {
  ports: Ports;
  pass: Pass;
  namespace: string;
  memory: Memory;
  /** Providers' API versions that the class names, though newer ones are served. */
  olderVersions: Set<string>;
  /** Replaced by each write to it. */
  cluster: ManagedCluster;
}

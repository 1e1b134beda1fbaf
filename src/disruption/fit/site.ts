import type { Node, Taint } from "../../api/kubernetes.ts";
import { type Refusal, taintsOf } from "./node-filter.ts";
import { type Amounts, amountsOf, type HostPort, portsClash } from "./requests.ts";

/** What a pod takes from the node that it runs on. */
export interface Footprint {
  requests: Amounts;
  ports: HostPort[];
}

/** Every node has these, so a node that does not say how much is taken to have enough. */
const universal = new Set(["cpu", "memory", "pods", "ephemeral-storage"]);

export const isExtended = (resource: string): boolean => resource.includes("/");

/** A node's name, with what its pods take. Pods may name a node that is not there. */
export class Site<T = unknown> {
  node: Node | undefined;
  taints: Taint[] = [];
  readonly tenants = new Set<T>();
  #size: Amounts = new Map();
  #extended: string[] = [];
  readonly #used: Amounts = new Map();
  readonly #ports: HostPort[] = [];

  constructor(readonly name: string) {}

  setNode(node: Node | undefined): void {
    this.node = node;
    this.taints = node ? taintsOf(node) : [];
    this.#size = amountsOf(node?.status?.allocatable ?? node?.status?.capacity);
    this.#extended = [...this.#size.keys()].filter(isExtended);
  }

  charge({ requests, ports }: Footprint, sign: 1 | -1): void {
    for (const [resource, amount] of requests) this.#used.set(resource, this.#usedOf(resource) + sign * amount);
    for (const port of ports) {
      if (sign > 0) this.#ports.push(port);
      else this.#ports.splice(this.#ports.indexOf(port), 1);
    }
  }

  free(resource: string): number {
    const size = this.#size.get(resource);
    if (size !== undefined) return Math.max(0, size - this.#usedOf(resource));
    return this.#size.size === 0 || universal.has(resource) ? Number.POSITIVE_INFINITY : 0;
  }

  /** The most that is free of any one extended resource. */
  get freeExtended(): number {
    let most = this.#size.size === 0 ? Number.POSITIVE_INFINITY : 0;
    for (const resource of this.#extended) most = Math.max(most, this.free(resource));
    return most;
  }

  /** The shares of cpu and memory in use. The number of pods breaks ties, and orders nodes of unknown size. */
  get load(): number {
    return this.#share("cpu") + this.#share("memory") + this.#usedOf("pods") * 1e-6;
  }

  refusal({ requests, ports }: Footprint): Refusal | undefined {
    for (const [resource, amount] of requests) {
      if (amount <= this.free(resource)) continue;
      return { cause: "room", text: resource === "pods" ? "the limit on pods" : `too little free ${resource}` };
    }
    for (const wanted of ports) {
      if (this.#ports.some((taken) => portsClash(wanted, taken)))
        return { cause: "room", text: `host port ${wanted.port}` };
    }
    return undefined;
  }

  #usedOf(resource: string): number {
    return this.#used.get(resource) ?? 0;
  }

  #share(resource: string): number {
    const size = this.#size.get(resource);
    return size ? this.#usedOf(resource) / size : 0;
  }
}

import type { Container, PodSpec, Quantities, Resources } from "../../api/kubernetes.ts";
import { amountOf } from "../quantity.ts";

export type Amounts = Map<string, number>;

export interface HostPort {
  port: number;
  protocol: string;
  address: string;
}

const everyAddress = "0.0.0.0";

export function amountsOf(quantities: Quantities | undefined): Amounts {
  const amounts: Amounts = new Map();
  for (const resource in quantities) {
    const quantity = quantities[resource];
    if (quantity !== undefined) amounts.set(resource, amountOf(resource, quantity));
  }
  return amounts;
}

/** A limit with no request is a request too. */
const requested = (resources: Resources | undefined): Amounts =>
  new Map([...amountsOf(resources?.limits), ...amountsOf(resources?.requests)]);

function merge(into: Amounts, other: Amounts, combine: (a: number, b: number) => number): Amounts {
  for (const [resource, amount] of other) into.set(resource, combine(into.get(resource) ?? 0, amount));
  return into;
}

const sum = (a: number, b: number): number => a + b;
const isSidecar = (container: Container): boolean => container.restartPolicy === "Always";

/** The room that a pod takes on a node, its place in the pod count included. */
export function requestsOf(spec: PodSpec): Amounts {
  const running: Amounts = new Map([["pods", 1]]);
  const starting: Amounts = new Map();
  // An init container runs beside the sidecars that started before it, and beside nothing else.
  for (const container of spec.initContainers ?? []) {
    if (isSidecar(container)) merge(running, requested(container.resources), sum);
    else merge(starting, merge(requested(container.resources), running, sum), Math.max);
  }
  for (const container of spec.containers ?? []) merge(running, requested(container.resources), sum);
  merge(running, starting, Math.max);
  merge(running, amountsOf(spec.resources?.limits), (containers, limit) => containers || limit);
  merge(running, amountsOf(spec.resources?.requests), (_containers, pod) => pod);
  return merge(running, amountsOf(spec.overhead), sum);
}

export const hostPortsOf = ({ containers = [], initContainers = [], hostNetwork }: PodSpec): HostPort[] =>
  [...containers, ...initContainers.filter(isSidecar)].flatMap(({ ports = [] }) =>
    ports.flatMap(({ hostPort, containerPort, protocol = "TCP", hostIP }) => {
      const port = hostPort || (hostNetwork && containerPort);
      return port ? [{ port, protocol, address: hostIP || everyAddress }] : [];
    }),
  );

export const portsClash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port &&
  a.protocol === b.protocol &&
  (a.address === b.address || a.address === everyAddress || b.address === everyAddress);

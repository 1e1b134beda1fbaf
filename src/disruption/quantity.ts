import type { Quantity } from "../api/kubernetes.ts";

const syntax = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:([numkMGTPE])|([KMGTPE])i|[eE]([+-]?\d+))?$/;
const decimalExponents = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A Kubernetes quantity times ten to the `scale`, or NaN if it is not one. */
export function parseQuantity(quantity: Quantity, scale = 0): number {
  const [, digits, decimal, binary, exponent = 0] = syntax.exec(String(quantity).trim()) ?? [];
  // Scaling in the text keeps 0.07 cores at exactly 70 millicores.
  const power = scale + (decimal ? decimalExponents[decimal as keyof typeof decimalExponents] : Number(exponent));
  return Number(`${digits}e${power}`) * (binary ? 1024 ** ("KMGTPE".indexOf(binary) + 1) : 1);
}

/** A resource in the whole units that the scheduler counts: millicores for cpu, and otherwise ones. */
export const amountOf = (resource: string, quantity: Quantity): number =>
  Math.ceil(parseQuantity(quantity, resource === "cpu" ? 3 : 0));

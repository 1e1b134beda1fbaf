import { isIP } from "node:net";

export const familyOf = (cidr: string): 4 | 6 => (cidr.includes(":") ? 6 : 4);

/** Node.js takes an IPv6 address with a zone, such as `fe80::%eth0`. Kubernetes does not. */
export function isCidr(text: string): boolean {
  const [, address = "", prefix] = /^([^/%]+)\/(\d{1,3})$/.exec(text) ?? [];
  return isIP(address) !== 0 && Number(prefix) <= (familyOf(text) === 4 ? 32 : 128);
}

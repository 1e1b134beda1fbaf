import { BlockList, isIP } from "node:net";
import type { Endpoint } from "./endpoint.ts";

/** The proxy that kubectl would use: the kubeconfig's, or else HTTPS_PROXY unless NO_PROXY excuses the host. */
export function proxyFor({ server, proxyUrl }: Endpoint, env = process.env): string | undefined {
  if (proxyUrl) return proxyUrl;
  const { protocol, hostname, port } = new URL(server);
  const proxy = protocol === "https:" ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy) return undefined;
  const host = hostname.replace(/^\[|\]$/g, "");
  const rules = ["localhost", "127.0.0.0/8", "::1", ...(env.NO_PROXY || env.no_proxy || "").split(",")];
  if (rules.some((rule) => excuses(rule.trim().toLowerCase(), host, port || "443"))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function excuses(rule: string, host: string, port: string): boolean {
  if (rule === "*") return true;
  const [network = "", bits] = rule.split("/");
  if (bits && isIP(network)) {
    const range = new BlockList();
    range.addSubnet(network, Number(bits), familyOf(network));
    return range.check(host, familyOf(host));
  }
  const domain = rule.replace(/^\*?\./, "");
  return [host, `${host}:${port}`].some((name) => name === rule || (domain !== "" && name.endsWith(`.${domain}`)));
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

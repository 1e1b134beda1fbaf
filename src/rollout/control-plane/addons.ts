import type { Hold } from "../../api/conditions.ts";
import { compareVersions, minorsBetween } from "../../api/kubernetes-version.ts";
import type { ClusterConfiguration } from "../../kubeadm/spec.ts";

/** The images of kube-proxy and CoreDNS, which follow the control plane. */

function parseImage(image: string): { repository: string; name: string; tag: string } {
  const [, repository = "", name = "", tag = ""] = /^(?:(.*)\/)?([^/:@]+)(?::([^@]*))?/.exec(image) ?? [];
  return { repository, name, tag };
}

/** A pinned digest stays until the image has to change. */
function retagged(image: string, repository: string | undefined, tag: string | undefined): string {
  const from = parseImage(image);
  const to = { repository: repository?.replace(/\/$/, "") || from.repository, tag: tag || from.tag };
  if (to.repository === from.repository && to.tag === from.tag) return image;
  return `${to.repository && `${to.repository}/`}${from.name}${to.tag && `:${to.tag}`}`;
}

export const kubeProxyImage = (image: string, version: string, configuration: ClusterConfiguration): string =>
  retagged(image, configuration.imageRepository, version.replaceAll("+", "_"));

export function coreDnsImage(image: string, { dns, imageRepository }: ClusterConfiguration): string {
  const from = parseImage(image);
  const repository = (dns?.imageRepository || imageRepository || from.repository).replace(/\/$/, "");
  // From 1.8 on, Kubernetes' own registries keep CoreDNS one level down.
  const nested =
    /^(registry\.k8s\.io|k8s\.gcr\.io)$/.test(repository) && compareVersions(dns?.imageTag || from.tag, "1.8") >= 0;
  return retagged(image, nested ? `${repository}/coredns` : repository, dns?.imageTag);
}

/** What CoreDNS stopped accepting in a Corefile, and in which release. */
const retired = [
  { release: "1.5", what: "the proxy plugin", pattern: /^\s*proxy\s/m },
  { release: "1.7", what: "the federation plugin", pattern: /^\s*federation\b/m },
  { release: "1.7", what: "the upstream option", pattern: /^\s*upstream\b/m },
  { release: "1.7", what: "the resyncperiod option", pattern: /^\s*resyncperiod\b/m },
  { release: "1.8", what: "the transfer option", pattern: /^\s*transfer\s+(to|from)\b/m },
];

/** The last release that the list above is known to cover. */
const newestKnown = "1.14";

/** Why CoreDNS must keep its image: the new one might not start with this Corefile. */
export function coreDnsHold(fromImage: string, toImage: string, corefile: string): Hold | undefined {
  const [from, to] = [parseImage(fromImage).tag, parseImage(toImage).tag];
  const because = (reason: string, why: string): Hold => ({ reason, message: `CoreDNS stays at ${from}: ${why}.` });
  if (compareVersions(to, from) < 0) return because("CoreDNSDowngrade", `${to} would be a downgrade`);
  if (minorsBetween(from, to) === 0) return undefined;
  if (minorsBetween(newestKnown, to) > 0) {
    const why = `it is not known whether ${to} accepts the Corefile. Check it, then set the image on the Deployment`;
    return because("CorefileNeedsMigration", why);
  }
  const found = retired.filter(
    ({ release, pattern }) =>
      compareVersions(from, release) < 0 && compareVersions(to, release) >= 0 && pattern.test(corefile),
  );
  if (found.length === 0) return undefined;
  const what = found.map(({ what }) => what).join(" and ");
  return because("CorefileNeedsMigration", `${to} refuses ${what}. Edit ConfigMap kube-system/coredns`);
}

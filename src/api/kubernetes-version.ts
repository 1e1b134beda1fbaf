/** Kubernetes versions, by their three numbers. A vendor's suffix, such as `+vmware.1` or `-eks-4f5`, plays no part. */

type Version = [major: number, minor: number, patch: number];

export function parseVersion(text: string | undefined): Version {
  const [, major = 0, minor = 0, patch = 0] = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?/.exec(text ?? "") ?? [];
  return [Number(major), Number(minor), Number(patch)];
}

export function compareVersions(a: string, b: string): number {
  const [x, y] = [parseVersion(a), parseVersion(b)];
  return x[0] - y[0] || x[1] - y[1] || x[2] - y[2];
}

/** Negative for a downgrade, and infinite across major versions. */
export function minorsBetween(from: string, to: string): number {
  const [x, y] = [parseVersion(from), parseVersion(to)];
  return x[0] === y[0] ? y[1] - x[1] : (y[0] - x[0]) * Number.POSITIVE_INFINITY;
}

/** Manifests may leave out the "v". */
export const withPrefix = <V extends string | undefined>(version: V): V =>
  (version === undefined || version.startsWith("v") ? version : `v${version}`) as V;

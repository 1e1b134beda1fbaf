import type { KubeadmConfigSpec } from "../api/types.ts";

export type ClusterConfiguration = NonNullable<KubeadmConfigSpec["clusterConfiguration"]>;
export type InitConfiguration = NonNullable<KubeadmConfigSpec["initConfiguration"]>;
export type JoinConfiguration = NonNullable<KubeadmConfigSpec["joinConfiguration"]>;
export type File = NonNullable<KubeadmConfigSpec["files"]>[number];
export type User = NonNullable<KubeadmConfigSpec["users"]>[number];

/** A spec that cannot be rendered. The message names the field, and quotes nothing that may be secret. */
export class SpecError extends Error {
  override name = "SpecError";
  /** For the condition that reports it. */
  readonly reason: string;

  constructor(message: string, reason = "InvalidSpec") {
    super(message);
    this.reason = reason;
  }
}

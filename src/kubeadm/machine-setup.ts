import type { KubeadmConfigSpec } from "../api/types.ts";

/**
 * What a machine does at first boot, in either format. Its files and users have had their Secrets and
 * templates resolved.
 */
export interface MachineSetup extends KubeadmConfigSpec {
  action: "init" | "join";
  /** The text of kubeadm's configuration file. */
  kubeadmConfig: string;
}

/** Infrastructure providers look for this file to learn that kubeadm succeeded. */
export const successFile = "/run/cluster-api/bootstrap-success.complete";

export const kubeadmCommand = ({ action, verbosity }: MachineSetup, configPath: string): string =>
  `kubeadm ${action} --config ${configPath}${verbosity === undefined ? "" : ` --v ${verbosity}`}`;

/** Text files end in a newline: cron ignores a line without one, and appending would join two lines. */
export const withFinalNewline = (text = ""): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);

/** The API has only text for `sudo`, and "false" has always meant no rule. */
export const sudoRuleOf = ({ sudo }: { sudo?: string }): string | undefined =>
  sudo?.toLowerCase() === "false" ? undefined : sudo;

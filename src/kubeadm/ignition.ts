/** Bootstrap data as Ignition 2.3, which Flatcar Container Linux reads. */
import { isObject } from "../api/json.ts";
import { translateContainerLinux } from "./container-linux.ts";
import { dataUrl } from "./encoding.ts";
import { kubeadmCommand, type MachineSetup, successFile, sudoRuleOf, withFinalNewline } from "./machine-setup.ts";
import { type File, SpecError, type User } from "./spec.ts";

const configPath = "/etc/kubeadm.yml";
const scriptPath = "/etc/kubeadm.sh";

const lines = (...parts: string[]): string => `${parts.join("\n")}\n`;

/** For text that goes into a line-based file, where a line break would start a directive of its own. */
function oneLine(text: string, field: string): string {
  if (/[\r\n]|\\$/.test(text)) throw new SpecError(`${field} must be a single line`);
  return text;
}

function loginOf({ name }: User): string {
  if (!/^\w[\w.@-]*\$?$/.test(name)) throw new SpecError(`spec.users: ${JSON.stringify(name)} is not a user name`);
  return name;
}

const accountOf = (name: string | undefined): object | undefined =>
  name ? (/^\d+$/.test(name) ? { id: Number(name) } : { name }) : undefined;

function fileEntry({ path, owner = "", permissions = "0644", encoding, append, content = "" }: File): object {
  if (encoding?.startsWith("gzip")) throw new SpecError(`spec.files: ${path} is gzipped, which Ignition cannot take`);
  if (!/^(0o)?[0-7]+$/.test(permissions)) throw new SpecError(`spec.files: the permissions of ${path} are not octal`);
  const [user, group] = owner.split(":").map((name) => accountOf(name.trim()));
  return {
    filesystem: "root",
    path,
    mode: Number.parseInt(permissions.replace("0o", ""), 8),
    user,
    group,
    append,
    contents: { source: dataUrl(encoding ? Buffer.from(content, "base64") : withFinalNewline(content)) },
  };
}

const userEntry = (user: User): object => ({
  name: loginOf(user),
  gecos: user.gecos,
  groups: user.groups?.split(",").map((group) => group.trim()),
  homeDir: user.homeDir,
  shell: user.shell,
  passwordHash: user.passwd,
  primaryGroup: user.primaryGroup,
  sshAuthorizedKeys: user.sshAuthorizedKeys,
});

/** What cloud-init would do with a user's `sudo` and `lockPassword`. */
function userFiles(users: User[]): File[] {
  const files = users.flatMap((user) => {
    const rule = sudoRuleOf(user);
    if (!rule) return [];
    const content = `${loginOf(user)} ${oneLine(rule.trim(), "spec.users[].sudo")}`;
    // sudo skips a file with a dot in its name.
    return [{ path: `/etc/sudoers.d/${user.name.replaceAll(".", "_")}`, permissions: "0440", content }];
  });
  const unlocked = users.filter((user) => user.lockPassword === false).map(loginOf);
  if (unlocked.length === 0) return files;
  const content = lines(`Match User ${unlocked.join(",")}`, "  PasswordAuthentication yes");
  return [...files, { path: "/etc/ssh/sshd_config.d/10-password-users.conf", permissions: "0600", content }];
}

function ntpFiles({ enabled, servers }: MachineSetup["ntp"] = {}): File[] {
  if (!enabled || !servers?.length) return [];
  const content = lines(
    ...servers.map((server) => `server ${oneLine(server, "spec.ntp.servers[]")}`),
    "restrict default kod limited nomodify nopeer noquery notrap",
    "restrict 127.0.0.1",
    "restrict [::1]",
  );
  return [{ path: "/etc/ntp.conf", content }];
}

function kubeadmFiles(setup: MachineSetup): File[] {
  const script = lines(
    "#!/bin/bash",
    "set -e",
    ...(setup.preKubeadmCommands ?? []),
    kubeadmCommand(setup, configPath),
    "mkdir -p /run/cluster-api",
    `echo success > ${successFile}`,
    `mv ${configPath} /tmp/`,
    ...(setup.postKubeadmCommands ?? []),
  );
  return [
    { path: scriptPath, permissions: "0700", content: script },
    { path: configPath, permissions: "0600", content: setup.kubeadmConfig },
  ];
}

/** Users' drop-ins name this unit. The script moves the configuration away, so it runs on one boot only. */
const kubeadmUnit = {
  name: "kubeadm.service",
  enabled: true,
  contents: lines(
    "[Unit]",
    "Description=Bootstrap this node with kubeadm",
    "After=network.target",
    `ConditionPathExists=${configPath}`,
    "[Service]",
    "Type=oneshot",
    `ExecStart=/bin/bash ${scriptPath}`,
    "[Install]",
    "WantedBy=multi-user.target",
  ),
};

/** As `systemd-escape --path` does. systemd ignores a mount unit by any other name. */
function unitNameOf(path: string): string {
  const escaped = (character: string): string => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return (
    path
      .split("/")
      .filter(Boolean)
      .join("/")
      .replace(/^\.|[^\w:./]/gu, escaped)
      .replaceAll("/", "-") || "-"
  );
}

/** A mount is a filesystem's label or a device, a folder, and then options. */
function mountUnit([source = "", folder, ...options]: string[], { diskSetup }: MachineSetup): object {
  if (!folder) throw new SpecError("spec.mounts: each mount needs a source and a folder");
  const device = diskSetup?.filesystems?.find(({ label }) => label === source)?.device ?? source;
  const settings = Object.entries({ What: device, Where: folder, Options: options.join(",") }).map(
    ([key, value]) => `${key}=${oneLine(value, "spec.mounts[]").replaceAll("%", "%%")}`,
  );
  const contents = lines("[Mount]", ...settings, "[Install]", "WantedBy=multi-user.target");
  return { name: `${unitNameOf(folder)}.mount`, enabled: true, contents };
}

function storageOf({ partitions, filesystems }: MachineSetup["diskSetup"] = {}): object {
  return {
    disks: partitions?.map(({ device, overwrite, layout, diskLayout }) => {
      if (diskLayout?.length) throw new SpecError("spec.diskSetup.partitions[].diskLayout needs format cloud-config");
      return { device, wipeTable: overwrite, partitions: layout ? [{}] : undefined };
    }),
    filesystems: filesystems?.map(({ device, filesystem, label, overwrite, extraOpts }) => ({
      name: label,
      mount: { device, format: filesystem, label, wipeFilesystem: overwrite, options: extraOpts },
    })),
  };
}

/** Ignition's own rule for two configs: lists are joined, and otherwise the later one wins. */
function appended(base: unknown, extra: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(extra)) return [...base, ...extra];
  if (!isObject(base) || !isObject(extra)) return extra;
  return { ...base, ...Object.fromEntries(Object.keys(extra).map((key) => [key, appended(base[key], extra[key])])) };
}

export function ignition(setup: MachineSetup): string {
  const { files = [], users = [], mounts = [], ntp } = setup;
  if (setup.bootCommands?.length) throw new SpecError("spec.bootCommands needs format cloud-config");
  const config = {
    ignition: { version: "2.3.0" },
    passwd: { users: users.map(userEntry) },
    storage: {
      ...storageOf(setup.diskSetup),
      files: [...userFiles(users), ...files, ...kubeadmFiles(setup), ...ntpFiles(ntp)].map(fileEntry),
    },
    systemd: {
      units: [
        kubeadmUnit,
        ...(ntp?.enabled ? [{ name: "ntpd.service", enabled: true }] : []),
        ...mounts.map((mount) => mountUnit(mount, setup)),
      ],
    },
  };
  const { additionalConfig = "", strict = false } = setup.ignition?.containerLinuxConfig ?? {};
  return JSON.stringify(appended(config, translateContainerLinux(additionalConfig, strict)));
}

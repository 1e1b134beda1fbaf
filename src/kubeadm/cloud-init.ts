import { kubeadmCommand, type MachineSetup, successFile, sudoRuleOf, withFinalNewline } from "./machine-setup.ts";
import type { File, User } from "./spec.ts";
import { toYaml } from "./yaml.ts";

type DiskSetup = NonNullable<MachineSetup["diskSetup"]>;

const configPaths = { init: "/run/kubeadm/kubeadm.yaml", join: "/run/kubeadm/kubeadm-join-config.yaml" };

// Hexadecimal, but older versions of cloud-init want a number wherever the digits allow one.
const mbrCodes: Record<string, string | number> = {
  Linux: 83,
  LinuxSwap: 82,
  LinuxRAID: "fd",
  LVM: "8e",
  Fat32: "0c",
  NTFS: 7,
  LinuxExtended: 85,
};

/** cloud-init's schema refuses an empty list. */
const listed = <T>(items: T[] | undefined): T[] | undefined => (items?.length ? items : undefined);

const fileEntry = ({ path, owner, permissions, encoding, append, content }: File): object => ({
  path,
  owner,
  permissions,
  encoding,
  append,
  content: encoding ? content : withFinalNewline(content),
});

// `inactive` is left out: cloud-init takes a number of days there, and does nothing with a boolean.
const userEntry = (user: User): object => ({
  name: user.name,
  gecos: user.gecos,
  groups: user.groups,
  homedir: user.homeDir,
  shell: user.shell,
  passwd: user.passwd,
  primary_group: user.primaryGroup,
  lock_passwd: user.lockPassword,
  sudo: sudoRuleOf(user),
  ssh_authorized_keys: listed(user.sshAuthorizedKeys),
});

function diskEntries({ partitions, filesystems }: DiskSetup = {}): object {
  const disks = listed(partitions)?.map(({ device, tableType, layout, diskLayout, overwrite }) => {
    const shares = listed(diskLayout)?.map(({ percentage, partitionType: type }) =>
      type ? [percentage, mbrCodes[type] ?? type] : percentage,
    );
    return [device, { table_type: tableType, layout: shares ?? layout, overwrite }];
  });
  return {
    disk_setup: disks && Object.fromEntries(disks),
    fs_setup: listed(filesystems)?.map(({ replaceFS, extraOpts, partition, ...rest }) => ({
      ...rest,
      partition: /^\d+$/.test(partition ?? "") ? Number(partition) : partition,
      replace_fs: replaceFS,
      extra_opts: listed(extraOpts),
    })),
  };
}

export function cloudInit(setup: MachineSetup): string {
  const configPath = configPaths[setup.action];
  const own = { owner: "root:root", permissions: "0640" };
  const files = [
    ...(setup.files ?? []),
    { ...own, path: configPath, content: setup.kubeadmConfig },
    // Writing a file is the one way to make the success file's folder that works on Windows too.
    { ...own, path: "/run/cluster-api/placeholder", content: "Keeps this folder for the success file." },
  ];
  const { enabled, servers } = setup.ntp ?? {};
  return `## template: jinja\n#cloud-config\n\n${toYaml({
    write_files: files.map(fileEntry),
    bootcmd: listed(setup.bootCommands),
    runcmd: [
      ...(setup.preKubeadmCommands ?? []),
      `${kubeadmCommand(setup, configPath)} && echo success > ${successFile}`,
      ...(setup.postKubeadmCommands ?? []),
    ],
    ntp: enabled !== undefined || servers?.length ? { enabled, servers: listed(servers) } : undefined,
    users: listed(setup.users)?.map(userEntry),
    mounts: listed(setup.mounts),
    ...diskEntries(setup.diskSetup),
  })}`;
}

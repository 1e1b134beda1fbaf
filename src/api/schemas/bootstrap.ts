/** KubeadmConfig and its template. */

import * as z from "zod/mini";
import { between, filledList, flag, int32, later, list, matching, options, struct, text } from "./fields.ts";
import { clusterConfiguration, initConfiguration, joinConfiguration } from "./kubeadm.ts";
import { templateMetadata } from "./labels.ts";
import { distinct, either, notBoth, type Rule, ruled } from "./rules.ts";
import { failure, observed, statusOf } from "./shared.ts";

const word = text(256);
const fromSecret = later(() => struct({ secret: struct({ name: text(253), key: word }) }));

const file = later(() =>
  struct(
    { path: text(512) },
    {
      owner: word,
      permissions: text(16),
      encoding: z.enum(["base64", "gzip", "gzip+base64"]),
      append: flag,
      content: text(10240),
      contentFrom: fromSecret,
      contentFormat: z.enum(["Raw", "Template"]),
    },
  ),
);

const user = later(() =>
  struct(
    { name: word },
    {
      gecos: word,
      groups: word,
      homeDir: word,
      inactive: flag,
      shell: word,
      passwd: word,
      passwdFrom: fromSecret,
      primaryGroup: word,
      lockPassword: flag,
      sudo: word,
      sshAuthorizedKeys: list(text(2048), 100),
    },
  ),
);

const diskSetup = later(() => {
  const partitionType = matching(
    36,
    /^(Linux|LinuxSwap|LinuxRAID|LVM|Fat32|NTFS|LinuxExtended|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$/,
    "Linux, LinuxSwap, LinuxRAID, LVM, Fat32, NTFS, LinuxExtended or a GUID",
  );
  const partition = struct(
    { device: word },
    {
      layout: flag,
      diskLayout: ruled(list(struct({ percentage: between(1, 100) }, { partitionType }), 100), {
        message: "must add up to at most 100 percent",
        holds: (parts) => parts.reduce((sum, part) => sum + part.percentage, 0) <= 100,
      }),
      overwrite: flag,
      tableType: z.enum(["mbr", "gpt"]),
    },
  );
  const filesystem = struct(
    { device: word, filesystem: text(128) },
    { label: text(512), partition: text(128), overwrite: flag, replaceFS: text(128), extraOpts: list(word, 100) },
  );
  return options({
    partitions: list(ruled(partition, either("layout", "diskLayout"), notBoth("layout", "diskLayout")), 100),
    filesystems: list(filesystem, 100),
  });
});

const settings = later(() => {
  const commands = list(text(10240), 1000);
  return options({
    clusterConfiguration,
    initConfiguration,
    joinConfiguration,
    files: ruled(list(ruled(file, notBoth("content", "contentFrom")), 200), distinct("path")),
    diskSetup,
    mounts: later(() => list(filledList(text(512), 100), 100)),
    bootCommands: commands,
    preKubeadmCommands: commands,
    postKubeadmCommands: commands,
    users: list(ruled(user, notBoth("passwd", "passwdFrom")), 100),
    ntp: later(() => options({ servers: list(text(512), 100), enabled: flag })),
    format: z.enum(["cloud-config", "ignition"]),
    verbosity: int32,
    ignition: later(() => options({ containerLinuxConfig: options({ additionalConfig: text(32768), strict: flag }) })),
  });
});

type Settings = z.infer<typeof settings>;

const notWithIgnition = (at: string, what: string, uses: (spec: Settings) => unknown): Rule<Settings> => ({
  at,
  message: `format ignition does not support ${what}`,
  holds: (spec) => spec.format !== "ignition" || !uses(spec),
});

export const kubeadmConfigSpec = later(() =>
  ruled(
    settings,
    {
      at: "format",
      message: "must be ignition when ignition is set",
      holds: ({ format, ignition }) => format === "ignition" || !ignition?.containerLinuxConfig,
    },
    notWithIgnition("bootCommands", "these", ({ bootCommands }) => bootCommands?.length),
    notWithIgnition("users", "inactive", ({ users }) => users?.some(({ inactive }) => inactive)),
    notWithIgnition("files", "gzip", ({ files }) => files?.some(({ encoding }) => encoding?.includes("gzip"))),
    notWithIgnition("diskSetup.partitions", "tableType mbr", ({ diskSetup }) =>
      diskSetup?.partitions?.some(({ tableType }) => tableType === "mbr"),
    ),
    notWithIgnition("diskSetup.filesystems", "replaceFS or partition", ({ diskSetup }) =>
      diskSetup?.filesystems?.some(({ replaceFS, partition }) => replaceFS ?? partition),
    ),
  ),
);

export const kubeadmConfigStatus = later(() =>
  statusOf({ ...observed, initialization: options({ dataSecretCreated: flag }), dataSecretName: text(253) }, failure),
);

export const kubeadmConfigTemplateSpec = later(() =>
  struct({ template: options({ metadata: templateMetadata, spec: kubeadmConfigSpec }) }),
);

import { load, loadAll } from "js-yaml";

const extraArgs = [
  { name: "v", value: "2" },
  { name: "profiling", value: "false" },
];
const component = {
  extraArgs,
  extraEnvs: [{ name: "GOGC", value: "50" }],
  extraVolumes: [{ name: "audit", hostPath: "/var/audit", mountPath: "/audit", readOnly: true, pathType: "Directory" }],
};
const node = {
  nodeRegistration: {
    name: "node-1",
    criSocket: "unix:///run/containerd/containerd.sock",
    taints: [],
    kubeletExtraArgs: [{ name: "cloud-provider", value: "external" }],
    ignorePreflightErrors: ["NumCPU"],
    imagePullPolicy: "IfNotPresent",
    imagePullSerial: false,
  },
  skipPhases: ["preflight"],
  patches: { directory: "/etc/kubernetes/patches" },
  timeouts: {
    controlPlaneComponentHealthCheckSeconds: 300,
    kubeletHealthCheckSeconds: 200,
    kubernetesAPICallSeconds: 60,
    etcdAPICallSeconds: 120,
    tlsBootstrapSeconds: 301,
    discoverySeconds: 302,
  },
};
const localAPIEndpoint = { advertiseAddress: "192.0.2.5", bindPort: 6443 };

/** A spec that sets every field. */
export const fullSpec: any = {
  clusterConfiguration: {
    etcd: {
      local: { imageTag: "3.5.21-0", dataDir: "/var/lib/etcd", extraArgs, serverCertSANs: ["etcd.example.com"] },
    },
    apiServer: { ...component, certSANs: ["api.example.com", "192.0.2.1"] },
    controllerManager: component,
    scheduler: component,
    dns: { imageRepository: "registry.example.com/dns", imageTag: "v1.12.0" },
    imageRepository: "registry.example.com",
    featureGates: { RootlessControlPlane: false },
    certificateValidityPeriodDays: 100,
    caCertificateValidityPeriodDays: 1000,
    encryptionAlgorithm: "ECDSA-P256",
  },
  initConfiguration: {
    ...node,
    localAPIEndpoint,
    bootstrapTokens: [
      {
        token: "abcdef.0123456789abcdef",
        ttlSeconds: 600,
        usages: ["signing", "authentication"],
        description: "first",
      },
    ],
  },
  joinConfiguration: { ...node, caCertPath: "/etc/kubernetes/pki/ca.crt" },
  files: [
    { path: "/etc/motd", content: "one\n  two", owner: "root:adm", permissions: "0644", append: true },
    { path: "/etc/blob", content: "AAEC", encoding: "base64" },
  ],
  users: [
    {
      name: "ops",
      gecos: "Ops: on call",
      groups: "adm, docker",
      homeDir: "/home/ops",
      inactive: false,
      shell: "/bin/bash",
      passwd: "$6$salt$hash",
      primaryGroup: "ops",
      lockPassword: false,
      sudo: "ALL=(ALL) NOPASSWD:ALL",
      sshAuthorizedKeys: ["ssh-ed25519 AAAA ops # laptop"],
    },
  ],
  ntp: { enabled: true, servers: ["time.example.com"] },
  diskSetup: {
    partitions: [{ device: "/dev/sdb", layout: true, overwrite: false, tableType: "gpt" }],
    filesystems: [{ device: "/dev/sdb1", filesystem: "ext4", label: "etcd_disk", overwrite: true, extraOpts: ["-F"] }],
  },
  mounts: [["etcd_disk", "/var/lib/etcd-disk", "noatime"]],
  preKubeadmCommands: ["swapoff -a"],
  postKubeadmCommands: ["echo done"],
  verbosity: 0,
};

const cluster = {
  name: "prod",
  address: "api.example.com:6443",
  serviceDomain: "cluster.local",
  serviceCidrs: ["10.96.0.0/12"],
  podCidrs: ["192.168.0.0/16"],
};

export const request = (spec: any, more = {}) => ({
  spec,
  version: "v1.34.1",
  cluster,
  certificates: [],
  controlPlane: false,
  caCert: "the CA",
  caCertHashes: [`sha256:${"a".repeat(64)}`],
  token: "abcdef.0123456789abcdef",
  ...more,
});

/** Text that a careless renderer turns into structure, another type, or a broken template. */
export const awkward = [
  "x\nruncmd:\n  - evil",
  "a: b # c",
  "yes",
  "0644",
  "1_000",
  "12:30",
  "2027-01-02",
  "=",
  "~",
  "*alias",
  "  indented\nless",
  "\ttab\n\n\n",
  "\n\n  late start",
  "crlf\r\nline",
  "next\u0085line\u2028too",
  "bell\u0007 \u007f 🙂",
  `quotes ' " and \\`,
  "echo $\u007b#list[@]}\necho done",
  "pass{{word {%d",
  "---\n...",
];

export const filesIn = (userData: string): Record<string, any> =>
  Object.fromEntries((load(userData) as any).write_files.map((file: any) => [file.path, file]));

export const kubeadmText = (userData: string): string =>
  Object.values(filesIn(userData)).find(({ path }) => path.startsWith("/run/kubeadm/")).content;

export const kubeadmDocuments = (userData: string) => loadAll(kubeadmText(userData)) as any[];

/** The three kubeadm documents inside a KubeadmConfig. */

import * as z from "zod/mini";
import {
  anyText,
  atomic,
  between,
  filledList,
  flag,
  intOrText,
  keyedList,
  later,
  list,
  marked,
  meaningfulWhenEmpty,
  options,
  seconds,
  struct,
  text,
  textMap,
  time,
} from "./fields.ts";
import { distinct, either, notBoth, ruled } from "./rules.ts";

const line = text(512);

const extraArgs = later(() =>
  ruled(keyedList(struct({ name: text(256), value: text(1024, 0) }), 100, "name", "value"), distinct("name")),
);

const extraEnvs = later(() => {
  const keySelector = atomic(struct({ key: anyText }, { name: marked(anyText, { default: "" }), optional: flag }));
  const divisor = ruled(intOrText, {
    message: "must be a quantity, such as 1m or 1Mi",
    holds: (value) => /^\d+([KMGTPE]i|[mkMGTPE])?$/.test(String(value)),
  });
  const valueFrom = options({
    configMapKeyRef: keySelector,
    secretKeyRef: keySelector,
    fieldRef: atomic(struct({ fieldPath: anyText }, { apiVersion: anyText })),
    fileKeyRef: atomic(
      struct({ key: anyText, path: anyText, volumeName: anyText }, { optional: marked(flag, { default: false }) }),
    ),
    resourceFieldRef: atomic(struct({ resource: anyText }, { containerName: anyText, divisor })),
  });
  return list(struct({ name: anyText }, { value: anyText, valueFrom }), 100);
});

export const clusterConfiguration = later(() => {
  const names = list(text(253), 100);
  const image = { imageRepository: line, imageTag: text(256) };
  const volume = struct({ name: line, hostPath: line, mountPath: line }, { readOnly: flag, pathType: anyText });
  const component = { extraArgs, extraEnvs, extraVolumes: list(volume, 100) };
  return options({
    etcd: ruled(
      options({
        local: options({ ...image, dataDir: line, extraArgs, extraEnvs, serverCertSANs: names, peerCertSANs: names }),
        external: struct({ endpoints: filledList(line, 50), caFile: line, certFile: line, keyFile: line }),
      }),
      {
        ...notBoth("local", "external"),
        holds: ({ local, external }) => !external || Object.keys(local ?? {}).length === 0,
      },
    ),
    controlPlaneEndpoint: line,
    apiServer: options({ ...component, certSANs: names }),
    controllerManager: options(component),
    scheduler: options(component),
    dns: options(image),
    certificatesDir: line,
    imageRepository: line,
    featureGates: z.record(anyText, flag),
    certificateValidityPeriodDays: between(1, 1095),
    caCertificateValidityPeriodDays: between(1, 36500),
    encryptionAlgorithm: z.enum(["ECDSA-P256", "ECDSA-P384", "RSA-2048", "RSA-3072", "RSA-4096"]),
  });
});

const localAPIEndpoint = later(() => options({ advertiseAddress: text(39), bindPort: between(1) }));

const nodeFields = {
  nodeRegistration: later(() =>
    options({
      name: text(253),
      criSocket: line,
      // Unset gives a control-plane node kubeadm's taint, and empty gives it none.
      taints: meaningfulWhenEmpty(
        list(struct({ key: anyText, effect: anyText }, { value: anyText, timeAdded: time }), 100),
      ),
      kubeletExtraArgs: extraArgs,
      ignorePreflightErrors: list(line, 50),
      imagePullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
      imagePullSerial: flag,
    }),
  ),
  skipPhases: later(() => list(text(256), 50)),
  patches: later(() => options({ directory: line })),
  timeouts: later(() =>
    options({
      controlPlaneComponentHealthCheckSeconds: seconds,
      kubeletHealthCheckSeconds: seconds,
      kubernetesAPICallSeconds: seconds,
      etcdAPICallSeconds: seconds,
      tlsBootstrapSeconds: seconds,
      discoverySeconds: seconds,
    }),
  ),
};

export const initConfiguration = later(() => {
  const words = list(text(256), 100);
  const token = struct(
    { token: text(23) },
    { description: line, ttlSeconds: seconds, expires: time, usages: words, groups: words },
  );
  return options({ ...nodeFields, localAPIEndpoint, bootstrapTokens: later(() => list(token, 100)) });
});

const discoveryKubeconfig = later(() => {
  const exec = struct(
    { command: text(1024) },
    {
      args: list(line, 100),
      env: list(struct({ name: line, value: line }), 100),
      apiVersion: line,
      provideClusterInfo: flag,
    },
  );
  const cluster = options({
    server: line,
    tlsServerName: line,
    insecureSkipTLSVerify: flag,
    certificateAuthorityData: marked(text(51200), { format: "byte" }),
    proxyURL: line,
  });
  return struct(
    {
      user: ruled(
        options({ authProvider: struct({ name: text(256) }, { config: textMap }), exec }),
        either("authProvider", "exec"),
        notBoth("authProvider", "exec"),
      ),
    },
    { cluster },
  );
});

export const joinConfiguration = later(() =>
  options({
    ...nodeFields,
    caCertPath: line,
    controlPlane: meaningfulWhenEmpty(options({ localAPIEndpoint })),
    discovery: later(() =>
      options({
        bootstrapToken: options({
          token: line,
          apiServerEndpoint: line,
          caCertHashes: list(line, 100),
          unsafeSkipCAVerification: flag,
        }),
        file: struct({ kubeConfigPath: line }, { kubeConfig: discoveryKubeconfig }),
        tlsBootstrapToken: line,
      }),
    ),
  }),
);

import fc from "fast-check";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { initData, joinData } from "../../src/kubeadm/bootstrap-data.ts";
import { updateClusterConfiguration, withCoreDnsImage } from "../../src/kubeadm/config.ts";
import { addressOf } from "../../src/kubeadm/kubeconfig.ts";
import { secretsNeededBy, withSources } from "../../src/kubeadm/sources.ts";
import { toYaml } from "../../src/kubeadm/yaml.ts";
import { awkward, filesIn, fullSpec, kubeadmDocuments, request } from "./samples.ts";

test("any value survives being written as YAML", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string({ unit: fc.constantFrom(..."\n\n  \t{}#%:-'\"\\a1") }),
    fc.constantFrom(...awkward),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      text,
      fc.integer(),
      fc.boolean(),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.record({ a: tie("value"), "b c": text }),
    ),
  }));
  fc.assert(
    fc.property(value, (v) => void expect(load(toYaml({ v }))).toEqual({ v })),
    { numRuns: 2000 },
  );
});

describe("kubeadm's configuration", () => {
  test("is v1beta3 up to 1.30, with maps of arguments and the older timeouts", () => {
    const [cluster, init] = kubeadmDocuments(initData(request(fullSpec, { version: "v1.30.9" })));
    expect(cluster).toMatchObject({
      apiVersion: "kubeadm.k8s.io/v1beta3",
      apiServer: { extraArgs: { v: "2", profiling: "false" }, timeoutForControlPlane: "300s" },
    });
    expect(init.nodeRegistration.kubeletExtraArgs).toEqual({ "cloud-provider": "external" });
    const [join] = kubeadmDocuments(joinData(request(fullSpec, { version: "v1.30.9" })));
    expect(join.discovery.timeout).toBe("301s");
  });

  test("takes the name, network, endpoint and version from the Cluster and Machine", () => {
    const [cluster, init] = kubeadmDocuments(initData(request(fullSpec, { version: "1.31.0" })));
    expect(cluster).toMatchObject({
      apiVersion: "kubeadm.k8s.io/v1beta4",
      clusterName: "prod",
      kubernetesVersion: "v1.31.0",
      controlPlaneEndpoint: "api.example.com:6443",
      networking: { dnsDomain: "cluster.local", serviceSubnet: "10.96.0.0/12", podSubnet: "192.168.0.0/16" },
      certificateValidityPeriod: "2400h0m0s",
    });
    expect(init.timeouts.controlPlaneComponentHealthCheck).toBe("300s");
    expect(addressOf({ host: "fd00::1", port: 6443 })).toBe("[fd00::1]:6443");
  });

  test("taints a worker as uninitialized, and keeps a control plane's empty taints apart from unset ones", () => {
    const taintsOf = (spec, controlPlane) =>
      kubeadmDocuments(joinData(request(spec, { controlPlane })))[0].nodeRegistration.taints;
    expect(taintsOf({}, false)).toEqual([{ key: "node.cluster.x-k8s.io/uninitialized", effect: "NoSchedule" }]);
    expect(taintsOf(fullSpec, true)).toEqual([]);
    expect(taintsOf({}, true)).toBeUndefined();
  });

  test("writes a discovery kubeconfig in place of a token", () => {
    const file = { kubeConfigPath: "/etc/discovery.conf", kubeConfig: { user: { exec: { command: "login" } } } };
    const data = joinData(request({ joinConfiguration: { discovery: { file } } }));
    expect(kubeadmDocuments(data)[0].discovery).toEqual({ file: { kubeConfigPath: "/etc/discovery.conf" } });
    expect(load(filesIn(data)["/etc/discovery.conf"].content)).toMatchObject({
      clusters: [{ cluster: { server: "https://api.example.com:6443", "certificate-authority-data": btoa("the CA") } }],
      users: [{ user: { exec: { command: "login", interactiveMode: "Never" } } }],
    });
  });

  test("refuses a worker that would join as a control plane, and a machine with no version", () => {
    expect(() => joinData(request({ joinConfiguration: { controlPlane: {} } }))).toThrow("is a worker");
    expect(() => joinData(request({}, { version: "" }))).toThrow("v1.22 or later");
  });
});

describe("the kubeadm-config ConfigMap", () => {
  const stored = toYaml(kubeadmDocuments(initData(request(fullSpec, { version: "v1.30.9" })))[0]);

  test("crosses to v1beta4 and keeps what only kubeadm knows", () => {
    const updated: any = load(updateClusterConfiguration(stored, fullSpec.clusterConfiguration, "v1.31.2"));
    expect(updated).toMatchObject({
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kubernetesVersion: "v1.31.2",
      clusterName: "prod",
      networking: { podSubnet: "192.168.0.0/16" },
      featureGates: { ControlPlaneKubeletLocalMode: true },
      etcd: { local: { extraArgs: [{ name: "v", value: "2" }, {}] } },
    });
    expect(updated.apiServer.timeoutForControlPlane).toBeUndefined();
  });

  test("is left as it is when nothing changes, and may start out empty", () => {
    const commented = `# kubeadm\n${stored}`;
    expect(updateClusterConfiguration(commented, fullSpec.clusterConfiguration, "v1.30.9")).toBe(commented);
    expect(load(updateClusterConfiguration("", {}, "v1.36.0"))).toMatchObject({ kubernetesVersion: "v1.36.0" });
    expect((load(withCoreDnsImage(stored, { imageTag: "v2" })) as any).dns).toEqual({ imageTag: "v2" });
  });
});

describe("sources", () => {
  const from = (key) => ({ secret: { name: "s", key } });
  const contents = { text: "{{ .controlPlane.version }}", binary: "\xff\x00", password: "$6$x\n" };
  const read = ({ key }) => Buffer.from(contents[key], "latin1");
  const spec: any = {
    files: [
      { path: "/a", contentFrom: from("text"), contentFormat: "Template" },
      { path: "/b", contentFrom: from("binary") },
    ],
    users: [{ name: "ops", passwdFrom: from("password") }],
  };

  test("fill in files and passwords, without damaging binary content", () => {
    expect(secretsNeededBy(spec).map(({ key }) => key)).toEqual(["text", "binary", "password"]);
    expect(withSources(spec, read, "1.34.1")).toMatchObject({
      files: [{ content: "v1.34.1" }, { content: "/wA=", encoding: "base64" }],
      users: [{ passwd: "$6$x" }],
    });
  });

  test("a broken template is named but not quoted", () => {
    const files: any = [{ path: "/a", content: "{{ hunter2 }}", contentFormat: "Template" }];
    expect(() => withSources({ files }, read, "v1.34.1")).toThrow(/^spec.files: the content of \/a (?!.*hunter2)/);
  });
});

describe("Ignition", () => {
  const render = (spec) => JSON.parse(joinData(request({ ...spec, format: "ignition" })));
  const fileAt = (config, path) => config.storage.files.find((file) => file.path === path);
  const textAt = (config, path) => Buffer.from(fileAt(config, path).contents.source.split(",")[1], "base64").toString();
  const additional = (additionalConfig, strict = false) =>
    render({ ignition: { containerLinuxConfig: { additionalConfig, strict } } });

  test("covers commands, files, users, disks and mounts", () => {
    const config = render(fullSpec);
    expect(textAt(config, "/etc/kubeadm.sh")).toMatch(
      /swapoff -a\nkubeadm join --config \/etc\/kubeadm.yml --v 0\n.*echo done\n$/s,
    );
    expect(fileAt(config, "/etc/motd")).toMatchObject({ mode: 0o644, append: true, group: { name: "adm" } });
    expect(textAt(config, "/etc/blob")).toBe("\0\x01\x02");
    expect(textAt(config, "/etc/sudoers.d/ops")).toBe("ops ALL=(ALL) NOPASSWD:ALL\n");
    expect(config.passwd.users[0]).toMatchObject({ groups: ["adm", "docker"], passwordHash: "$6$salt$hash" });
    expect(config.systemd.units[2].name).toBe("var-lib-etcd\\x2ddisk.mount");
    expect(config.systemd.units[2].contents).toContain("What=/dev/sdb1\nWhere=/var/lib/etcd-disk\nOptions=noatime\n");
  });

  test.each(awkward)("keeps %j as it is", (text) => {
    expect(textAt(render({ files: [{ path: "/f", content: `${text}\n` }] }), "/f")).toBe(`${text}\n`);
  });

  test("appends a Container Linux Config", () => {
    const config = additional(`
      systemd: {units: [{name: kubeadm.service, enabled: yes, dropins: [{name: 10-a.conf, contents: "[Unit]"}]}]}
      storage:
        files: [{path: /opt/x, mode: 0744, contents: {inline: 12}}, {path: /opt/y, contents: {inline: !!binary aGk=}}]
        disks: [{device: /dev/sdb, partitions: [{size: 1GiB, type_guid: swap_partition}]}]`);
    expect(config.systemd.units[1]).toEqual({
      name: "kubeadm.service",
      enabled: true,
      dropins: [{ name: "10-a.conf", contents: "[Unit]" }],
    });
    expect(fileAt(config, "/opt/x")).toMatchObject({ filesystem: "root", mode: 0o744 });
    expect([textAt(config, "/opt/x"), textAt(config, "/opt/y")]).toEqual(["12", "hi"]);
    expect(config.storage.disks[0].partitions).toEqual([
      { sizeMiB: 1024, typeGuid: "0657fd6d-a4ab-43c4-84e5-0933c84b4f4f" },
    ]);
  });

  test("refuses what it cannot express, naming the field", () => {
    expect(() => additional("storage: {flies: []}")).not.toThrow();
    expect(() => additional("storage: {flies: []}", true)).toThrow("storage.flies is not a known field");
    expect(() => additional("etcd: {name: a}")).toThrow("etcd is not supported");
    expect(() => additional("a: [hunter2\nb: }")).toThrow(/is not valid YAML at line \d$/);
    expect(() => render({ users: [{ name: "ops", sudo: "x\nALL ALL=(ALL) ALL" }] })).toThrow("single line");
    expect(() => render({ users: [{ name: "../passwd", sudo: "x" }] })).toThrow("not a user name");
    expect(() => render({ mounts: [["a", "/b\nExecStart=x"]] })).toThrow("single line");
    expect(() => render({ bootCommands: ["x"] })).toThrow("needs format cloud-config");
  });
});

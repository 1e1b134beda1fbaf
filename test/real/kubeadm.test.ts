import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { afterAll, expect, test } from "vitest";
import { manifestsIn } from "../../src/input/manifests.ts";
import { readSources } from "../../src/input/sources.ts";
import { initData, joinData } from "../../src/kubeadm/bootstrap-data.ts";
import { certificateSlots } from "../../src/kubeadm/certificates.ts";
import { updateClusterConfiguration } from "../../src/kubeadm/config.ts";
import { withSources } from "../../src/kubeadm/sources.ts";
import { x509Pki } from "../../src/kubeadm/x509.ts";
import { toYaml } from "../../src/kubeadm/yaml.ts";
import { awkward, filesIn, fullSpec, kubeadmDocuments, kubeadmText, request } from "../kubeadm/samples.ts";
import { corpus, describeWith, program } from "../support/needs.ts";

const dir = mkdtempSync(join(tmpdir(), "rollwright-kubeadm-"));
afterAll(() => rmSync(dir, { recursive: true }));

let files = 0;
function saved(content: string, path = join(dir, `${files++}.yaml`)) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

const run = (name: string, ...args: string[]) => promisify(execFile)(program(name)!, args);

// One kubeadm serves only its own few minor versions, but it still reads the older API.
const validate = async (config: string) => {
  const current = config.replace(/kubernetesVersion: .*/, "kubernetesVersion: v1.34.1");
  return (await run("kubeadm", "config", "validate", "--config", saved(current))).stdout;
};

// cloud-init's own Jinja and YAML, under the interpreter that it is installed for.
async function booted(userData: string) {
  const python = /^#!(\S+)/.exec(readFileSync(program("cloud-init")!, "utf8"))![1];
  const script = `import json, sys
from cloudinit import safeyaml
from cloudinit.handlers.jinja_template import render_jinja_payload
names = dict.fromkeys(["hostname", "local_hostname", "instance_id"], "node-7")
facts = {**names, "ds": {"meta_data": names}}
text = render_jinja_payload(open(sys.argv[1], newline="").read(), "test", facts)
print(json.dumps([text, safeyaml.load(text)]))`;
  const [text, config] = JSON.parse((await promisify(execFile)(python, ["-c", script, saved(userData)])).stdout);
  return { text, config };
}

describeWith(["kubeadm"], "kubeadm", () => {
  const external = {
    endpoints: ["https://192.0.2.9:2379"],
    caFile: "/e/ca.crt",
    certFile: "/e/c.crt",
    keyFile: "/e/c.key",
  };
  const { initConfiguration, joinConfiguration } = fullSpec;
  const controlPlane = { localAPIEndpoint: initConfiguration.localAPIEndpoint };

  test.each(["v1.30.9", "v1.34.1"])("accepts every kind of configuration for %s", async (version) => {
    for (const data of [
      initData(request(fullSpec, { version })),
      initData(request({ initConfiguration, clusterConfiguration: { etcd: { external } } }, { version })),
      joinData(request({}, { version })),
      joinData(request(fullSpec, { version })),
      joinData(request({ joinConfiguration: { ...joinConfiguration, controlPlane } }, { version, controlPlane: true })),
    ]) {
      expect(await validate(kubeadmText(data))).toBe("ok\n");
    }
  });

  test("accepts an upgraded kubeadm-config, and is strict enough to refuse a wrong one", async () => {
    const [old] = kubeadmDocuments(initData(request(fullSpec, { version: "v1.30.9" })));
    const [, init] = kubeadmDocuments(initData(request(fullSpec)));
    const upgraded = `${updateClusterConfiguration(toYaml(old), fullSpec.clusterConfiguration, "v1.34.1")}---\n${toYaml(init)}`;
    expect(await validate(upgraded)).toBe("ok\n");
    await expect(validate(`${upgraded}unheardOf: 1\n`)).rejects.toThrow("unheardOf");
  });

  test.each(["RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384"] as const)(
    "signs with our %s CAs",
    async (algorithm) => {
      const certificatesDir = join(dir, algorithm);
      const clusterConfiguration = { certificatesDir };
      const [authority, pair] = await Promise.all([
        x509Pki.createAuthority({ commonName: "kubernetes", algorithm, now: Date.now(), days: 3650 }),
        x509Pki.createKeyPair(algorithm),
      ]);
      const certificates = certificateSlots(clusterConfiguration).map((slot) => ({
        ...slot,
        ...(slot.suffix === "sa" ? pair : authority),
      }));
      const spec = { initConfiguration, clusterConfiguration: { certificatesDir, encryptionAlgorithm: "ECDSA-P256" } };
      const data = initData(request(spec, { certificates }));
      for (const { path, content } of Object.values(filesIn(data))) if (path.startsWith(dir)) saved(content, path);

      const { stdout } = await run("kubeadm", "init", "phase", "certs", "all", "--config", saved(kubeadmText(data)));
      for (const name of ["ca", "front-proxy-ca", "etcd/ca"])
        expect(stdout).toContain(`Using existing ${name} certificate authority`);
      expect(stdout).toContain('Using the existing "sa" key');
      const served = new X509Certificate(readFileSync(join(certificatesDir, "apiserver.crt")));
      expect(served.verify(new X509Certificate(authority.cert).publicKey)).toBe(true);
    },
  );
});

describeWith(["cloud-init"], "cloud-init", () => {
  test.each([initData, joinData])("accepts the user data of %o", async (render) => {
    const partitions = [
      ...fullSpec.diskSetup.partitions,
      { device: "/dev/sdc", diskLayout: [{ percentage: 30, partitionType: "LinuxSwap" }, { percentage: 70 }] },
    ];
    const spec = { ...fullSpec, bootCommands: ["echo early"], diskSetup: { ...fullSpec.diskSetup, partitions } };
    const { text } = await booted(render(request(spec)));
    expect((await run("cloud-init", "schema", "--config-file", saved(text))).stdout).toContain("Valid cloud-config");
  });

  test("reads users' text as the text that they wrote", async () => {
    const { config } = await booted(
      joinData(
        request({
          preKubeadmCommands: awkward,
          files: awkward.map((text) => ({ path: text, owner: text, content: `${text}\n` })),
          users: awkward.map((text) => ({ name: text, passwd: text, sshAuthorizedKeys: [text] })),
          mounts: [awkward],
        }),
      ),
    );
    expect(Object.keys(config)).toEqual(["mounts", "runcmd", "users", "write_files"]);
    expect(config.runcmd.slice(0, -1)).toEqual(awkward);
    expect(config.mounts).toEqual([awkward]);
    expect(config.users).toEqual(awkward.map((text) => ({ name: text, passwd: text, ssh_authorized_keys: [text] })));
    expect(config.write_files.slice(0, -2)).toEqual(
      awkward.map((text) => ({ path: text, owner: text, content: `${text}\n` })),
    );
  });

  test("fills in Jinja expressions, however they are quoted", async () => {
    const forms = ["{{ ds.meta_data.hostname }}", `{{ ds.meta_data["hostname"] }}`, "{{ ds.meta_data['hostname'] }}"];
    const joinConfiguration = {
      nodeRegistration: { name: forms[1], kubeletExtraArgs: [{ name: "provider-id", value: `x:///${forms[2]}` }] },
    };
    const preKubeadmCommands = [
      ...forms,
      `echo $\u007b#a} "${forms[0]}"`,
      "{% raw %}{{ .Go }} $\u007b#a}{% endraw %} x",
    ];
    const { config } = await booted(joinData(request({ joinConfiguration, preKubeadmCommands })));
    expect(config.runcmd.slice(0, -1)).toEqual([
      "node-7",
      "node-7",
      "node-7",
      'echo $\u007b#a} "node-7"',
      "{{ .Go }} $\u007b#a} x",
    ]);
    expect(load(config.write_files[0].content)).toMatchObject({
      nodeRegistration: { name: "node-7", kubeletExtraArgs: [{ value: "x:///node-7" }] },
    });
  });
});

describeWith(["kubeadm", "cloud-init", "corpus"], "providers' own manifests", () => {
  test.each(["aws-v1beta1", "azure-machinepool-v1beta1", "openstack"])(
    "%s boots as far as these tools can tell",
    async (name) => {
      const { objects } = manifestsIn(await readSources([corpus("manifests", `${name}.yaml`)]));
      const rendered = objects.flatMap(({ kind, spec }: any) => {
        const filled = (one) => request(withSources(one, () => Buffer.from("{}"), "v1.34.1"));
        if (kind === "KubeadmControlPlane") return initData(filled(spec.kubeadmConfigSpec));
        return kind.startsWith("KubeadmConfig") ? joinData(filled(spec.template?.spec ?? spec)) : [];
      });
      expect(rendered).toHaveLength(2);
      for (const data of rendered) {
        const { text } = await booted(data);
        expect((await run("cloud-init", "schema", "--config-file", saved(text))).stdout).toContain(
          "Valid cloud-config",
        );
        expect(await validate(kubeadmText(text))).toBe("ok\n");
      }
    },
  );
});

// Marked secrets go in everywhere that users keep them, through rollouts that succeed and rollouts that fail.
import { describe, expect, test } from "vitest";
import { mergePatch, mergePatchBetween } from "../../src/api/json.ts";
import { kinds } from "../../src/api/kinds.ts";
import { k8s } from "../../src/api/kubernetes.ts";
import { idOf, kindOf } from "../../src/api/object.ts";
import { plan } from "../../src/plan/plan.ts";
import { reports } from "../../src/plan/report/index.ts";
import { engines } from "../../src/rollout/engine.ts";
import {
  configRef,
  configTemplate,
  deployment,
  healthCheck,
  hostedCluster,
  kubeadmCluster,
  machineSpec,
  machineTemplate,
  templateRef,
} from "../support/fleet.ts";
import { minutes, Scenario, start } from "../support/scenario.ts";
import { edited, extension } from "../topology/fleet.ts";
import { manifestsOf } from "./intent.ts";

const marker = "hunter2marker";
const base64 = (text) => Buffer.from(text).toString("base64");
const secret = (name, value, namespace = "default") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace, labels: { "cluster.x-k8s.io/cluster-name": "shop" } },
  data: { value: base64(value) },
});

/** Wherever the marker shows, as it is or in base64 at any offset. */
const sightings = (text) =>
  [marker, ...["", "x", "xx"].map((pad) => base64(pad + marker).slice(4, -4))].flatMap(
    (form) => text.match(new RegExp(`.{0,150}${form}`, "gi")) ?? [],
  );

const bootstrap = (value) => ({
  files: [
    { path: "/etc/inline", content: value },
    { path: "/etc/linked", contentFrom: { secret: { name: "files", key: "value" } } },
  ],
  users: [{ name: "admin", passwd: value }],
  preKubeadmCommands: [`login ${value}`],
  joinConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: "header", value }] } },
});

/** Plain manifests, in their first or second revision. */
function plain(n, { rollout = {}, config = {} } = {}) {
  const value = `${marker}${n}`;
  const spec = { ...bootstrap(value), ...config };
  const infrastructureRef = templateRef(`size-${n}`);
  return [
    ...kubeadmCluster({
      replicas: 1,
      rollout,
      kubeadmConfigSpec: spec,
      machineTemplate: { spec: { infrastructureRef } },
    }),
    ...[1, 2].map((at) => {
      const own = `${marker}${at}`;
      return machineTemplate(`size-${at}`, {
        password: own,
        userData: own,
        extra: [{ value: own }],
        url: `https://u:${own}@h`,
      });
    }),
    configTemplate("config-1", bootstrap(`${marker}1`)),
    configTemplate("config-2", { ...bootstrap(`${marker}2`), ...config }),
    deployment(
      "web",
      { replicas: 1, rollout },
      machineSpec({ infrastructureRef, bootstrap: { configRef: configRef(`config-${n}`) } }),
    ),
    secret("files", value),
  ];
}

/** A class that puts its variable `login` through this template, into a path of the workers' bootstrap config. */
function classy(
  value,
  { template = "[{{ .login | quote }}]", path = "postKubeadmCommands", schema = {}, external = false } = {},
) {
  const member = { version: "v1.33.4", size: 0, step: 0, replicas: 1, rollout: {} };
  const objects = manifestsOf({ hasClass: true, members: { web: member, plane: member } });
  return edited(({ Cluster, ClusterClass }) => {
    const { variables, patches } = ClusterClass.spec;
    const [machines, configs] = patches[0].definitions;
    Cluster.spec.topology.variables.push({ name: "login", value });
    variables.push({ name: "login", required: true, schema: { openAPIV3Schema: { type: "string", ...schema } } });
    machines.jsonPatches.push({ op: "add", path: "/spec/template/spec/login", valueFrom: { variable: "login" } });
    configs.jsonPatches.push({ op: "add", path: `/spec/template/spec/${path}`, valueFrom: { template } });
    if (external) patches.push({ name: "external", external: { generatePatchesExtension: "handler.test" } });
  }, objects);
}

const everything = ["infrastructureMachine", "bootstrapConfig"].map((root) => [root]);
const patches = {
  "adds a secret": JSON.stringify([{ op: "add", path: "/spec/template", value: { spec: { more: marker } } }]),
  "fails a test": JSON.stringify([{ op: "test", path: "/spec", value: marker }]),
  "has no place": JSON.stringify([{ op: "replace", path: "/spec/none/such", value: marker }]),
  "is not JSON": `{${marker}`,
};
const replies = Object.entries(patches).flatMap(([what, text]) => {
  const patch = { patchType: "JSONPatch", patch: base64(text) };
  const inPlace = extension({
    CanUpdateMachine: () => ({ infrastructureMachinePatch: patch }),
    CanUpdateMachineSet: () => ({ infrastructureMachineTemplatePatch: patch }),
  });
  const generating = extension({ GeneratePatches: ({ items }) => ({ items: [{ uid: items.at(-1).uid, ...patch }] }) });
  return [
    {
      name: `an in-place reply whose patch ${what}`,
      to: plain(2, { rollout: { inPlace: { policy: "Require" } } }),
      hooks: inPlace,
    },
    { name: `a generated patch that ${what}`, to: classy(`${marker}1`, { external: true }), hooks: generating },
  ];
});

const cases: any[] = [
  { name: "a replacement", to: plain(2) },
  { name: "an update in place", to: plain(2), rules: [{ name: "all", paths: everything, affectsAvailability: false }] },
  { name: "an update that is not covered", to: plain(2, { rollout: { inPlace: { policy: "Require" } } }), rules: [] },
  {
    name: "a file whose template is broken",
    to: plain(2, { config: { files: [{ path: "/f", content: `{{ ${marker} }}`, contentFormat: "Template" }] } }),
  },
  {
    name: "broken Ignition",
    to: plain(2, {
      config: { format: "ignition", ignition: { containerLinuxConfig: { additionalConfig: `a: [${marker}: }` } } },
    }),
  },
  { name: "a changed variable", to: classy(`${marker}2`) },
  { name: "a variable outside its pattern", to: classy(marker, { schema: { pattern: "^x$" } }) },
  { name: "a variable outside its enum", to: classy(marker, { schema: { enum: ["x"] } }) },
  { name: "a variable of the wrong type", to: classy({ value: marker }) },
  { name: "a variable that renders as broken YAML", to: classy(`${marker}: "`, { template: "[{{ .login }}]" }) },
  { name: "a variable that renders as an alias", to: classy(`*${marker}`, { template: "[{{ .login }}]" }) },
  { name: "a variable that renders as a tag", to: classy(`!${marker} x`, { template: "[{{ .login }}]" }) },
  { name: "a variable that makes a field invalid", to: classy(marker, { template: "{{ .login }}", path: "format" }) },
  { name: "a variable that is no version", to: classy(marker, { template: "{{ semver .login }}" }) },
  { name: "a variable that is no constraint", to: classy(marker, { template: '{{ semverCompare .login "1.0.0" }}' }) },
  { name: "a variable that is no pattern", to: classy(`(${marker}`, { template: '{{ mustRegexMatch .login "x" }}' }) },
  { name: "a variable that is no JSON", to: classy(marker, { template: "{{ mustFromJson .login }}" }) },
  ...replies,
];

describe.each(cases)("$name", ({ to, rules, hooks }) => {
  const from = to.some(({ kind }) => kind === "ClusterClass") ? classy(`${marker}1`) : plain(1);

  test("shows no secret in an Event, status, label, annotation or logged error", async () => {
    const s = await Scenario.settled(from, { rules, hooks });
    const said: unknown[] = [];
    for (const api of [s.api, s.shop.api]) {
      for (const kind of api.kinds())
        api.listen(
          kind,
          (_, after) => after && said.push(after.status, after.metadata.annotations, after.metadata.labels),
        );
    }
    const before = new Map(from.map((object) => [idOf(object), object]));
    for (const object of to) {
      const patch = mergePatchBetween(before.get(idOf(object)), object);
      if (patch) await s.patch(s.api.peek(kindOf(object), "default", object.metadata.name), patch);
    }
    await s.advance(minutes(15));
    expect(said.length).toBeGreaterThan(0);
    expect(sightings(JSON.stringify([kinds.KubeadmConfig, kinds.Cluster].map((kind) => s.api.all(kind))))).not.toEqual(
      [],
    );
    expect(sightings(JSON.stringify([said, s.world.events, s.failures()]))).toEqual([]);
  });

  test("shows no secret in any format of its plan", async () => {
    const result = await plan({ from, to, rules, hooks, engine: engines.rollwright, now: start });
    expect(result.outcome).not.toBe("unchanged");
    expect(Object.values(reports).flatMap((report) => sightings(report(result)))).toEqual([]);
  });
});

describe("another namespace", () => {
  const inVault = (object) => mergePatch(object, { metadata: { namespace: "vault" } });
  const there = (ref) => ({ ...ref, namespace: "vault" });
  const vault = [
    secret("theirs", marker, "vault"),
    inVault({ ...machineTemplate("theirs", { login: marker }), kind: "RebootTemplate" }),
    ...[machineTemplate("theirs", { login: marker }), configTemplate("theirs", { preKubeadmCommands: [marker] })].map(
      inVault,
    ),
  ];
  const withConfig = (spec) => [
    ...hostedCluster(),
    configTemplate("mine", spec),
    deployment("web", machineSpec({ bootstrap: { configRef: configRef("mine") } })),
  ];
  const theirSecret = { secret: there({ name: "theirs", key: "value" }) };
  const theirTemplate = there(templateRef("theirs"));
  const remediation = {
    templateRef: there({ apiVersion: vault[1].apiVersion, kind: "RebootTemplate", name: "theirs" }),
  };

  test.each([
    { name: "a file", objects: withConfig({ files: [{ path: "/f", contentFrom: theirSecret }] }) },
    { name: "a password", objects: withConfig({ users: [{ name: "admin", passwdFrom: theirSecret }] }) },
    {
      name: "a pool's infrastructure",
      objects: [...hostedCluster(), deployment("web", machineSpec({ infrastructureRef: theirTemplate }))],
    },
    {
      name: "a pool's bootstrap",
      objects: [
        ...hostedCluster(),
        deployment("web", machineSpec({ bootstrap: { configRef: there(configRef("theirs")) } })),
      ],
    },
    {
      name: "a control plane",
      objects: kubeadmCluster({ machineTemplate: { spec: { infrastructureRef: theirTemplate } } }),
    },
    {
      name: "a remediation",
      objects: [
        ...hostedCluster(),
        deployment("web"),
        healthCheck({ remediation, checks: { nodeStartupTimeoutSeconds: 60 } }),
      ],
    },
    {
      name: "a class's template",
      objects: edited(({ ClusterClass }) => {
        Object.assign(
          ClusterClass.spec.workers.machineDeployments[0].infrastructure.templateRef,
          there({ name: "theirs" }),
        );
      }, classy("x")),
    },
  ])("is out of reach of $name", async ({ objects }) => {
    // No machine boots, so that a health check has one to remediate.
    const s = new Scenario({ boots: () => false });
    await s.create(...vault);
    const all = () => s.api.kinds().flatMap((kind) => s.api.all(kind));
    const untouched = all();
    await s.create(...objects);
    await s.advance(minutes(20));
    const isTheirs = ({ metadata }) => metadata.namespace === "vault";
    const mine = all().filter((object) => !isTheirs(object));
    expect(JSON.stringify(mine.map(({ status }) => status?.conditions))).toContain("theirs");
    expect(sightings(JSON.stringify(mine))).toEqual([]);
    expect(all().filter(isTheirs)).toEqual(untouched);
  });

  test("lends its class and that class's templates through classRef.namespace, and no Secret", async () => {
    const objects = edited(({ Cluster, KubeadmConfigTemplate }) => {
      Cluster.spec.topology.classRef.namespace = "vault";
      KubeadmConfigTemplate.spec.template.spec.files = [
        { path: "/f", contentFrom: { secret: { name: "theirs", key: "value" } } },
      ];
    }, classy("x"));
    const s = await Scenario.settled([
      vault[0],
      ...objects.map((one) => (one.kind === "Cluster" ? one : inVault(one))),
    ]);
    expect(s.machines().map(({ metadata }) => metadata.namespace)).toEqual(["default", "default"]);
    expect(
      sightings(JSON.stringify(s.api.all(k8s.Secret).filter(({ metadata }) => metadata.namespace !== "vault"))),
    ).toEqual([]);
  });
});

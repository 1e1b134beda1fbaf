import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { k8s } from "../../src/api/kubernetes.ts";
import { controllerReferenceTo, defineKind, ownerReferenceTo } from "../../src/api/object.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { isApplied } from "../../src/kube/fields.ts";
import { managementPolicy } from "../../src/kube/live/policies.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import type { Api } from "../../src/kube/port.ts";
import { testDefinition } from "../support/definitions.ts";
import { describeWith } from "../support/needs.ts";
import { type ApiServer, eventually, startApiServer } from "../support/sandbox.ts";

const Widget = defineKind<any>("example.com/v1", "Widget");
let serial = 0;
const named = (metadata = {}) => ({ name: `object-${++serial}`, namespace: "default", ...metadata });
const widget = (spec: any = { size: 1 }, metadata = {}): any => ({
  apiVersion: Widget.apiVersion,
  kind: "Widget",
  metadata: named(metadata),
  spec,
});
const pod = (spec = {}): any => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: named(),
  spec: { containers: [{ name: "main", image: "none" }], ...spec },
});
const changed = (object: any, spec: any, metadata = {}) => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
  spec,
});
const refusal = (code: number) => expect.objectContaining({ name: "ApiError", code });
const held = { finalizers: ["example.com/hold"] };

function contract(current: () => Api) {
  let api: Api;
  beforeAll(() => {
    api = current();
  });
  const read = (object: any, kind: any = Widget): Promise<any> => api.get(kind, "default", object.metadata.name);

  describe("creating", () => {
    test("fills in identity, and ignores status", async () => {
      const created = await api.create({ ...widget(), status: { ready: true } });
      expect(created.metadata).toMatchObject({
        uid: expect.any(String),
        generation: 1,
        creationTimestamp: expect.stringMatching(/:\d\dZ$/),
      });
      expect(created.status).toBeUndefined();
      expect(await read(created)).toEqual(created);
    });

    test("keeps a Node's status", async () => {
      const status = { nodeInfo: { kubeletVersion: "v1.34.0" } };
      const node = { apiVersion: "v1", kind: "Node", metadata: { name: "with-status" }, status };
      expect((await api.create(node)).status).toMatchObject(status);
    });

    test("refuses a name that is taken", async () => {
      const object = widget();
      await api.create(object);
      await expect(api.create(object)).rejects.toEqual(refusal(409));
    });

    test("refuses an object that was read from somewhere", async () => {
      await expect(api.create(widget({}, { resourceVersion: "7" }))).rejects.toMatchObject({ name: "ApiError" });
    });
  });

  describe("patching", () => {
    test("merges maps, replaces lists and removes nulls", async () => {
      const created = await api.create(widget({ keep: 1, drop: 1, list: [1, 2], map: { a: 1 } }));
      const patched = await api.patch(created, { spec: { drop: null, list: [3], map: { b: 2 } } });
      expect(patched.spec).toEqual({ keep: 1, list: [3], map: { a: 1, b: 2 } });
    });

    test("honours a resourceVersion, on status too", async () => {
      const created = await api.create(widget());
      const metadata = { resourceVersion: created.metadata.resourceVersion };
      await api.patch(created, { metadata, spec: { size: 2 } });
      await expect(api.patch(created, { metadata, spec: { size: 3 } })).rejects.toEqual(refusal(409));
      await expect(api.patch(created, { metadata, status: { size: 3 } }, "status")).rejects.toEqual(refusal(409));
    });

    test("honours a UID", async () => {
      const created = await api.create(widget());
      await expect(api.patch(created, { metadata: { uid: "other" }, spec: { size: 2 } })).rejects.toEqual(refusal(409));
    });

    test("fails on a missing object", async () => {
      await expect(api.patch(widget(), { spec: { size: 2 } })).rejects.toEqual(refusal(404));
    });

    test("keeps status and spec apart", async () => {
      const created = await api.create(widget());
      await api.patch(created, { spec: { size: 2 }, status: { seen: 2 } });
      expect((await read(created)).status).toBeUndefined();
      const patch = { metadata: { labels: { a: "b" } }, spec: { size: 3 }, status: { seen: 3 } };
      const after = await api.patch(created, patch, "status");
      expect([after.metadata.labels, after.spec, after.status]).toEqual([undefined, { size: 2 }, { seen: 3 }]);
    });

    test("raises the generation for spec and deletion only", async () => {
      const created = await api.create(widget({ size: 1 }, held));
      const steps = [
        await api.patch(created, { metadata: { labels: { a: "b" } } }),
        await api.patch(created, { status: { seen: 1 } }, "status"),
        await api.patch(created, { spec: { size: 2 } }),
        await api.delete(created),
      ];
      expect(steps.map(({ metadata }) => metadata.generation)).toEqual([1, 1, 2, 3]);
    });

    test("writes nothing when nothing changes", async () => {
      const created = await api.create(widget());
      expect((await api.patch(created, { spec: { size: 1 } })).metadata).toEqual(created.metadata);
    });

    test("stores no empty map or list in metadata", async () => {
      const created = await api.create(widget({}, { ...held, labels: { a: "b" }, annotations: {} }));
      expect(created.metadata.annotations).toBeUndefined();
      const { metadata } = await api.patch(created, { metadata: { labels: { a: null }, finalizers: [] } });
      expect([metadata.labels, metadata.finalizers]).toEqual([undefined, undefined]);
    });
  });

  describe("deleting", () => {
    test("removes at once, and is content when it is already gone", async () => {
      const created = await api.create(widget());
      expect(await api.delete(created)).toBeUndefined();
      expect(await read(created)).toBeUndefined();
      expect(await api.delete(created)).toBeUndefined();
    });

    test("spares a namesake", async () => {
      const object = widget();
      const first = await api.create(object);
      await api.delete(first);
      const second = await api.create(object);
      await expect(api.delete(first)).rejects.toEqual(refusal(409));
      expect(await read(object)).toEqual(second);
    });

    test("spares a changed object when asked to", async () => {
      const created = await api.create(widget());
      await api.patch(created, { spec: { size: 2 } });
      await expect(api.delete(created, { ifUnchanged: true })).rejects.toEqual(refusal(409));
      expect(await api.delete(created)).toBeUndefined();
    });

    test("waits for finalizers, and takes no new ones meanwhile", async () => {
      const created = await api.create(widget({}, held));
      const lingering = await api.delete(created);
      expect(lingering.metadata).toMatchObject({
        deletionTimestamp: expect.any(String),
        deletionGracePeriodSeconds: 0,
      });
      expect(await api.delete(created)).toEqual(lingering);
      const more = { metadata: { finalizers: [...held.finalizers, "example.com/late"] } };
      await expect(api.patch(created, more)).rejects.toEqual(refusal(422));
      const last = await api.patch(created, { metadata: { finalizers: null } });
      expect([last.metadata.deletionTimestamp, last.metadata.finalizers]).toEqual([expect.any(String), undefined]);
      expect(await read(created)).toBeUndefined();
    });

    test("collects dependents once all their owners are gone", async () => {
      const [first, second] = [await api.create(widget()), await api.create(widget())];
      const child = await api.create(widget({}, { ownerReferences: [controllerReferenceTo(first)] }));
      const grandchild = await api.create(widget({}, { ...held, ownerReferences: [ownerReferenceTo(child)] }));
      const shared = await api.create(widget({}, { ownerReferences: [first, second].map(ownerReferenceTo) }));
      await api.delete(first);
      await eventually(async () => expect((await read(grandchild)).metadata.deletionTimestamp).toBeDefined());
      expect(await read(child)).toBeUndefined();
      expect((await read(shared)).metadata.deletionTimestamp).toBeUndefined();
      await api.delete(second);
      await eventually(async () => expect(await read(shared)).toBeUndefined());
    });

    test("collects an object whose owner was already gone", async () => {
      const owner = await api.create(widget());
      await api.delete(owner);
      const orphan = await api.create(widget({}, { ownerReferences: [ownerReferenceTo(owner)] }));
      await eventually(async () => expect(await read(orphan)).toBeUndefined());
    });
  });

  describe("applying", () => {
    test("creates, updates, and removes what it no longer sets", async () => {
      const object = widget({ a: 1, nested: { b: 2 } }, { labels: { x: "1", y: "1" } });
      await api.apply(object, "one");
      const after = await api.apply(changed(object, { a: 2 }, { labels: { x: "1" } }), "one");
      expect([after.spec, after.metadata.labels, after.metadata.generation]).toEqual([{ a: 2 }, { x: "1" }, 2]);
    });

    test("leaves what others set or share", async () => {
      const object = widget({ mine: 1, shared: 1 }, { finalizers: ["example.com/one"] });
      await api.apply(object, "one");
      await api.apply(changed(object, { theirs: 1, shared: 1 }, { finalizers: ["example.com/two"] }), "two");
      await api.patch(object, { spec: { patched: 1 } });
      const after = await api.apply(changed(object, { other: 1 }, { finalizers: undefined }), "one");
      expect(after.spec).toEqual({ theirs: 1, shared: 1, patched: 1, other: 1 });
      expect(after.metadata.finalizers).toEqual(["example.com/two"]);
    });

    test("takes a field away from a manager that had another value", async () => {
      const object = widget({ keep: 1, size: 1 });
      await api.apply(object, "one");
      await api.apply(changed(object, { size: 2 }), "two");
      expect((await api.apply(changed(object, { other: 1 }), "two")).spec).toEqual({ keep: 1, other: 1 });
    });

    test("cannot remove a field that a patch has since changed", async () => {
      const object = widget({ keep: 1, size: 1 });
      await api.apply(object, "one");
      await api.patch(object, { spec: { size: 2 } });
      expect((await api.apply(changed(object, { keep: 1 }), "one")).spec).toEqual({ keep: 1, size: 2 });
    });

    test("cannot remove a field that the object was created with", async () => {
      const object = widget({ keep: 1, size: 1 });
      await api.create(object);
      await api.apply(object, "one");
      expect((await api.apply(changed(object, { keep: 1 }), "one")).spec).toEqual({ keep: 1, size: 1 });
    });

    test("merges owners by UID", async () => {
      const owners = [await api.create(widget()), await api.create(widget())].map(ownerReferenceTo);
      const object = widget({ size: 1 }, { ownerReferences: [owners[0]] });
      await api.apply(object, "one");
      const both = await api.apply(changed(object, undefined, { ownerReferences: [owners[1]] }), "two");
      expect(both.metadata.ownerReferences).toEqual(owners);
      const after = await api.apply(changed(object, object.spec, { ownerReferences: undefined }), "one");
      expect(after.metadata.ownerReferences).toEqual([owners[1]]);
    });

    test("honours a UID and a resourceVersion, and brings nothing back", async () => {
      const object = widget();
      const { uid, resourceVersion } = (await api.apply(object, "one")).metadata;
      const latest = await api.apply(changed(object, { size: 2 }, { uid }), "one");
      await expect(api.apply(changed(object, { size: 3 }, { resourceVersion }), "one")).rejects.toEqual(refusal(409));
      await api.delete(latest);
      await expect(api.apply(changed(object, { size: 3 }, { uid }), "one")).rejects.toEqual(refusal(409));
      await api.create(object);
      await expect(api.apply(changed(object, { size: 3 }, { uid }), "one")).rejects.toEqual(refusal(409));
    });

    test("changes nothing in a dry run", async () => {
      const object = widget();
      expect((await api.apply(object, "one", { dryRun: true })).spec).toEqual({ size: 1 });
      expect(await read(object)).toBeUndefined();
    });

    const base = { size: 1, list: [{ a: 1 }], nested: { deep: { a: 1 } }, empty: {} };
    test.each([
      ["the same", base, { a: "b" }],
      ["a new value", { ...base, size: 2 }, { a: "b" }],
      ["a new field", { ...base, more: false }, { a: "b" }],
      ["a field fewer", { ...base, size: undefined }, { a: "b" }],
      ["a map fewer", { ...base, nested: undefined }, { a: "b" }],
      ["an empty map fewer", { ...base, empty: undefined }, { a: "b" }],
      ["a changed list", { ...base, list: [{ a: 1 }, { a: 2 }] }, { a: "b" }],
      ["someone else's value", { ...base, theirs: 1 }, { a: "b" }],
      ["a label fewer", base, {}],
    ])("isApplied foresees whether applying %s changes anything", async (_name, spec, labels) => {
      const object = widget(base, { labels: { a: "b" } });
      await api.apply(object, "one");
      const before = await api.patch(object, { metadata: { labels: { theirs: "1" } }, spec: { theirs: 1 } });
      const desired = changed(object, spec, { labels });
      const after = await api.apply(desired, "one");
      const values = ({ spec, metadata }: any) => JSON.stringify([spec, metadata.labels]);
      const trim = managementPolicy()(Widget).trim!;
      for (const seen of [before, trim(before)]) {
        expect(isApplied(seen, desired, "one")).toBe(values(before) === values(after));
      }
      expect(isApplied(trim(after), desired, "one")).toBe(true);
    });
  });

  describe("pods", () => {
    const onNode = () => api.create(pod({ nodeName: "node", terminationGracePeriodSeconds: 600 }));
    beforeAll(async () => {
      await api.create({ apiVersion: "v1", kind: "Node", metadata: { name: "node" } });
    });

    test("linger on a node for a grace period that can only shorten", async () => {
      const created = await onNode();
      const grace = async (gracePeriodSeconds?: number) =>
        (await api.delete(created, { gracePeriodSeconds }))?.metadata.deletionGracePeriodSeconds;
      expect([await grace(), await grace(900), await grace(100), await grace(0)]).toEqual([600, 600, 100, undefined]);
      expect(await read(created, k8s.Pod)).toBeUndefined();
    });

    test("go at once when unscheduled or finished", async () => {
      const finished = await api.patch(await onNode(), { status: { phase: "Succeeded" } }, "status");
      expect(await api.delete(finished)).toBeUndefined();
      expect(await api.delete(await api.create(pod()))).toBeUndefined();
    });

    test("are evicted, but not in a dry run", async () => {
      const created = await onNode();
      expect((await api.evict(created, { dryRun: true })).code).toBe(201);
      expect((await read(created, k8s.Pod)).metadata.deletionTimestamp).toBeUndefined();
      expect((await api.evict(created, { gracePeriodSeconds: 200 })).code).toBe(201);
      expect((await read(created, k8s.Pod)).metadata.deletionGracePeriodSeconds).toBe(200);
    });

    test("are not evicted in a namesake's place", async () => {
      const object = pod({ nodeName: "node" });
      const first = await api.create(object);
      await api.delete(first, { gracePeriodSeconds: 0 });
      expect((await api.evict(first)).code).toBe(404);
      await api.create(object);
      expect((await api.evict(first)).code).toBe(409);
    });

    test("are listed by node", async () => {
      await api.create({ apiVersion: "v1", kind: "Node", metadata: { name: "other" } });
      const [stays, leaves] = [
        await api.create(pod({ nodeName: "other" })),
        await api.create(pod({ nodeName: "other" })),
      ];
      await onNode();
      await api.delete(leaves, { gracePeriodSeconds: 0 });
      const listed = await api.list(k8s.Pod, { nodeName: "other" });
      expect(listed.map(({ kind, metadata }) => [kind, metadata.name])).toEqual([["Pod", stays.metadata.name]]);
    });
  });

  test("a list can ask for one value of a label", async () => {
    for (const [size, team] of ["a", "b"].entries()) await api.create(widget({ size }, { labels: { listed: team } }));
    const listed = await api.list(Widget, { namespace: "default", hasLabel: "listed", labelValue: "b" });
    expect(listed.map(({ spec }) => spec.size)).toEqual([1]);
  });

  test("a watch gives the state, then each change within its scope, in order", async () => {
    const labels = { watched: "" };
    const first = await api.create(widget({ size: 1 }, { labels }));
    const seen: string[] = [];
    const versions: number[] = [];
    const note = (what: string) => (object: any) => {
      seen.push(`${what} ${object.spec.size}`);
      versions.push(Number(object.metadata.resourceVersion));
    };
    const sink = { replace: (all: any) => all.forEach(note("list")), put: note("put"), remove: note("remove") };
    const stop = api.watch(Widget, { namespace: "default", hasLabel: "watched" }, { ...sink, health() {} });
    await eventually(() => expect(seen).toEqual(["list 1"]));
    const second = await api.create(widget({ size: 2 }));
    await api.patch(first, { spec: { size: 3 } });
    await api.patch(second, { metadata: { labels } });
    await api.patch(first, { metadata: { labels: null } });
    await api.delete(second);
    await eventually(() => expect(seen).toEqual(["list 1", "put 3", "put 2", "remove 3", "remove 2"]));
    expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
    stop();
  });
}

describe("the in-memory store", () => contract(() => new MemoryApi(systemClock)));

describeWith(["etcd", "kube-apiserver", "kube-controller-manager"], "kube-apiserver", () => {
  let server: ApiServer;
  beforeAll(async () => {
    server = await startApiServer({ crds: [testDefinition("Widget")], also: ["kube-controller-manager"] });
  });
  afterAll(() => server?.close());
  contract(() => server.api);

  test("isApplied follows the server on keyed lists and atomic maps", async () => {
    const ports = [{ name: "web", port: 80, protocol: "TCP" }];
    const selector = { app: "web", tier: "front" };
    const service = { apiVersion: "v1", kind: "Service", metadata: named(), spec: { ports, selector } };
    await server.api.apply(service, "one");
    const stored = await server.api.apply(
      changed(service, { ports: [{ name: "dns", port: 53, protocol: "UDP" }] }),
      "two",
    );
    expect(isApplied(stored, service, "one")).toBe(true);
    expect(isApplied(stored, changed(service, { ports: [{ ...ports[0], name: "www" }], selector }), "one")).toBe(false);
    expect(isApplied(stored, changed(service, { ports, selector: { app: "web" } }), "one")).toBe(false);
  });
});

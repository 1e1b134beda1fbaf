import { expect, test } from "vitest";
import { Store } from "../../src/kube/store.ts";

const at = (resourceVersion: string, name = "a") => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name, uid: name, resourceVersion },
});

function storeOf(listedAt: string, ...objects: any[]) {
  const store = new Store<any>();
  store.replace(objects, listedAt, "v1beta2");
  return store;
}

test.each([
  ["9", "10"],
  ["1745432169573471004", "1745432169573471005"],
  ["9999999999999999999999", "10000000000000000000000"],
])("resource version %s comes before %s", (older, newer) => {
  const store = storeOf(older, at(older));
  store.learn(at(newer));
  store.put(at(older));
  expect([...store.objects.values()]).toEqual([at(newer)]);
});

test("versions that are not numbers are taken in the order of the watch", () => {
  const store = storeOf("b", at("b"));
  store.put(at("a"));
  expect([...store.objects.values()]).toEqual([at("a")]);
});

test.each([
  ["as it was", "12"],
  ["bumped", "1000000012"],
])("a list shows what an etcd restore brought back, with the revision %s", (_name, listedAt) => {
  const store = storeOf("30", at("20"), at("21", "later"));
  store.replace([at("10"), at("11", "deleted")], listedAt, "v1beta2");
  expect([...store.objects.values()]).toEqual([at("10"), at("11", "deleted")]);
});

test("a list does not undo the writes that overtook it", () => {
  const store = storeOf("10", at("10"));
  store.learn(at("21"));
  store.learn(at("22", "new"));
  store.replace([at("10")], "20", "v1beta2");
  expect([...store.objects.values()]).toEqual([at("21"), at("22", "new")]);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { memberOf, Roster, standings } from "../../src/rollout/pool/roster.ts";

const condition = (type) =>
  fc.option(
    fc.constantFrom("True", "False").map((status) => ({ type, status, reason: "InPlaceUpdateFailed" })),
    { nil: undefined },
  );
const sometimes = (value) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 4 }, fc.constant(value));

const machine = fc.record({
  metadata: fc.record({
    creationTimestamp: fc.constantFrom("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"),
    deletionTimestamp: sometimes("2030-01-03T00:00:00Z"),
    labels: sometimes({ "rollwright.io/quarantined": "true" }),
    annotations: fc.constantFrom(
      {},
      {},
      { "cluster.x-k8s.io/delete-machine": "" },
      { "rollwright.io/drain-timed-out": "" },
      { "rollwright.io/withdrawal": '{"before":"delete","startedAt":"2030-01-03T00:00:00Z"}' },
      { "in-place-updates.internal.cluster.x-k8s.io/update-in-progress": "" },
      { "in-place-updates.internal.cluster.x-k8s.io/update-in-progress": '{"affectsAvailability":false}' },
    ),
  }),
  spec: fc.record({ version: fc.constantFrom("v1", "v2", undefined) }),
  status: fc.record({
    nodeRef: fc.constantFrom({ name: "node" }, undefined),
    conditions: fc
      .tuple(
        ...["Available", "Ready", "UpToDate", "Updating", "HealthCheckSucceeded", "OwnerRemediated"].map(condition),
      )
      .map((all) => all.filter(Boolean)),
  }),
});

test("a roster kept one change at a time equals a full recount", () => {
  const changes = fc.array(
    fc.tuple(fc.constantFrom("a", "b", "c", "d", "e", "f"), fc.option(machine, { nil: undefined })),
    { maxLength: 40 },
  );
  fc.assert(
    fc.property(changes, (all) => {
      const roster = new Roster();
      const machines = new Map();
      for (const [name, next] of all) {
        const after: any = next && { ...next, metadata: { ...next.metadata, name } };
        if (after || machines.has(name)) roster.update(machines.get(name), after);
        if (after) machines.set(name, after);
        else machines.delete(name);

        const members = [...machines.keys()].sort().map((key) => memberOf(machines.get(key)));
        const count = (holds) => members.filter(holds).length;
        expect([
          roster.total,
          roster.serving,
          roster.ready,
          roster.upToDate,
          roster.outdated,
          roster.versions.get("v1") ?? 0,
        ]).toEqual([
          members.length,
          count((one) => one.serving),
          count((one) => one.ready),
          count((one) => one.upToDate),
          count((one) => one.upToDate === false),
          count((one) => one.version === "v1"),
        ]);
        const recounted = standings.map((standing) => {
          const line = members.filter((one) => one.standing === standing);
          return [
            line,
            line.toSorted((a, b) => b.createdAt.localeCompare(a.createdAt)),
            line.filter((one) => one.serving).length,
          ];
        });
        expect(
          standings.map((standing) => [roster.in(standing), roster.in(standing, "Newest"), roster.servingIn(standing)]),
        ).toEqual(recounted);
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});

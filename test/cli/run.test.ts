import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { rolloutJudge } from "../../src/cli/run/stalls.ts";
import { ensureIdentity } from "../../src/cli/run/webhook-identity.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { LeaseObserver } from "../../src/kube/live/lease.ts";
import { MemoryApi } from "../../src/kube/memory.ts";
import { day } from "../../src/kubeadm/pki.ts";

describe("the webhook's identity", () => {
  const now = Date.now();

  test("is one and the same for replicas that start together", async () => {
    const api = new MemoryApi(systemClock);
    const [first, second] = await Promise.all([1, 2].map(() => ensureIdentity(api, "system", "a.system.svc", now)));
    expect(first).toEqual(second);
  });

  test.each([
    ["stays", "a.system.svc", 200, false],
    ["is renewed well before it expires", "a.system.svc", 300, true],
    ["follows a new address", "127.0.0.1", 0, true],
  ])("%s, under the same authority", async (_name, host, days, renewed) => {
    const api = new MemoryApi(systemClock);
    const first = await ensureIdentity(api, "system", "a.system.svc", now);
    const second = await ensureIdentity(api, "system", host, now + days * day);
    expect(second["tls.crt"] !== first["tls.crt"]).toBe(renewed);
    expect([second["ca.crt"], second.token]).toEqual([first["ca.crt"], first.token]);
    expect(new X509Certificate(second["tls.crt"]).subjectAltName).toContain(host);
  });
});

describe("a rollout", () => {
  const minute = 60_000;
  const pool = (reason: string, upToDateReplicas = 0): any => ({
    metadata: { uid: "a" },
    status: {
      upToDateReplicas,
      conditions: [
        { type: "RollingOut", status: "True" },
        { type: "RolloutHeld", status: "True", reason },
      ],
    },
  });
  const stalledAt = (...looks: [number, any][]) => {
    const judge = rolloutJudge();
    return looks.map(([minutes, seen]) => judge([seen], minutes * minute)[0]!.stalled);
  };

  test("stalls after half an hour without progress, and recovers with the next machine", () => {
    const [stuck, moved] = [pool("AwaitingDeletion"), pool("AwaitingDeletion", 1)];
    expect(stalledAt([0, stuck], [29, stuck], [30, stuck], [31, moved])).toEqual([false, false, true, false]);
  });

  test("is not stalled by waiting for its window", () => {
    const closed = pool("OutsideWindow");
    expect(stalledAt([0, closed], [600, closed], [601, pool("AwaitingDeletion")])).toEqual([false, false, false]);
  });

  test("is not stalled by a long soak", () => {
    const soaking = { ...pool("AwaitingDrain"), spec: { rollout: { soakSeconds: 3600 } } };
    expect(stalledAt([0, soaking], [89, soaking], [90, soaking])).toEqual([false, false, true]);
  });

  test.each(["DrainTimedOut", "RemediationRetriesExhausted", "NoMachinesLeft"])(
    "stalls at once on %s, which only a person can clear",
    (reason) => expect(stalledAt([0, pool(reason)])).toEqual([true]),
  );
});

test("a lease from a clock that is behind is held once it is seen to be renewed", () => {
  const observer = new LeaseObserver();
  const holderAfter = (secondsAgo: number) => {
    const renewTime = new Date(Date.now() - secondsAgo * 1000).toISOString();
    observer.observe({ spec: { holderIdentity: "other", leaseDurationSeconds: 15, renewTime } } as any);
    return observer.holder;
  };
  expect([holderAfter(3600), holderAfter(3598)]).toEqual([undefined, "other"]);
});

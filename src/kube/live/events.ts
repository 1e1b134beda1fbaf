import { randomBytes } from "node:crypto";
import { type KubeObject, timestamp } from "../../api/object.ts";
import type { Api } from "../port.ts";

export type Recorder = (about: KubeObject, type: "Normal" | "Warning", reason: string, message: string) => void;

const period = 10 * 60_000;
/** For one object and reason in one period. */
const mostMessages = 10;
/** Events must not crowd out the writes of a rollout. */
const mostUnsent = 50;

/** Records Events, dropping repeats and floods: they are hints, and conditions hold the truth. */
export function eventRecorder(api: Api, onFailure: (error: unknown) => void): Recorder {
  const recent = new Map<string, Set<string>>();
  let periodEnds = 0;
  let unsent = 0;
  return (about, type, reason, message) => {
    const now = Date.now();
    if (now > periodEnds) {
      recent.clear();
      periodEnds = now + period;
    }
    const { name, namespace, uid } = about.metadata;
    const said = recent.get(`${uid} ${reason}`) ?? new Set<string>();
    if (said.has(message) || said.size >= mostMessages || unsent >= mostUnsent) return;
    recent.set(`${uid} ${reason}`, said.add(message));
    const event = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: `${uid}.${randomBytes(8).toString("hex")}`, namespace: namespace ?? "default" },
      involvedObject: { apiVersion: about.apiVersion, kind: about.kind, name, namespace, uid },
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component: "rollwright" },
      firstTimestamp: timestamp(now),
      lastTimestamp: timestamp(now),
      count: 1,
    };
    unsent++;
    api
      .create(event)
      .catch(onFailure)
      .finally(() => unsent--);
  };
}

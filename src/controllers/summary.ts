import { type Verdict, verdict } from "../api/conditions.ts";

export interface Gate {
  conditionType: string;
  polarity?: "Positive" | "Negative";
}

/** One condition that is True when all of its gates pass, and otherwise names those that do not. */
export function summary(type: string, gates: readonly Gate[], find: (type: string) => Verdict | undefined): Verdict {
  let holds: boolean | undefined = true;
  const lines: string[] = [];
  for (const { conditionType, polarity } of gates) {
    const found = find(conditionType);
    if (found?.status === (polarity === "Negative" ? "False" : "True")) continue;
    if (found && found.status !== "Unknown") holds = false;
    else if (holds) holds = undefined;
    lines.push(`* ${conditionType}: ${found ? found.message || found.reason : "Condition not yet reported"}`);
  }
  const reason = holds === undefined ? `${type}Unknown` : holds ? type : `Not${type}`;
  return verdict(type, holds, reason, lines.join("\n").slice(0, 8192));
}

/** A condition that says whether something is going on, such as `ScalingUp`. It is, if there is a message. */
export const activity = (type: string, message: string | false | undefined): Verdict =>
  verdict(type, Boolean(message), message ? type : `Not${type}`, message || "");

/** A condition that says whether all of some machines are `Ready` or `UpToDate`. */
export function allMachines(
  type: string,
  quality: "Ready" | "UpToDate",
  total: number,
  good: number,
  detail = "",
): Verdict {
  if (total === 0) return verdict(type, true, "NoReplicas");
  if (good >= total) return verdict(type, true, quality);
  const words = quality === "Ready" ? "ready" : "up to date";
  return verdict(type, false, `Not${quality}`, `${total - good} of ${total} Machines are not ${words}${detail}`);
}

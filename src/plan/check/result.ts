import type { BudgetNumbers } from "../../disruption/budget.ts";
import type { Obstacle } from "../../disruption/findings/obstacle.ts";

/** From best to worst. */
export const nodeVerdicts = ["drainable", "needsRoom", "unknown", "waits", "blocked"] as const;

/** What `check -o json` prints, and what every other format is rendered from. docs/check.md explains it. */
export interface Check {
  outcome: "drainable" | "blocked" | "unknown";
  budgets: BudgetCheck[];
  pods: PodCheck[];
  nodes: NodeCheck[];
  findings: Obstacle[];
}

export interface BudgetCheck extends BudgetNumbers {
  namespace: string;
  name: string;
  /** Unknown when the numbers rest on an owner that the input lacks. */
  reason: string;
}

export interface PodCheck {
  namespace: string;
  name: string;
  /** The HTTP status that the Eviction API would give now. Null when its budget's reason is Unknown. */
  eviction: number | null;
}

export interface NodeCheck {
  name: string;
  verdict: (typeof nodeVerdicts)[number];
  /** How many pods a drain has to evict. */
  pods: number;
  /** What is in the way: the code and first object of each finding. */
  obstacles: { code: string; object: string }[];
}

import type { Finding } from "../api/finding.ts";
import { listed } from "../api/words.ts";
import type { ClusterChange } from "./changes.ts";
import { finding, word } from "./model.ts";
import { budgetAttributes, isPositive, nodesOf, pathOf, type Settings } from "./settings.ts";
import { poolSkew } from "./versions.ts";
import type { Work } from "./work.ts";

/** Settings that AKS or the azurerm provider refuses. */

const mostNodes = 1000;

type Refuse = (code: string, problem: string, fix: string, severity?: Finding["severity"]) => void;

function checkBudget(settings: Settings, refuse: Refuse): void {
  const { pool } = settings;
  const isTerraform = pool.resource.format !== "azure";
  const [surge, unavailable] = [settings.amount("max_surge"), settings.amount("max_unavailable")];
  const [surgeName, unavailableName] = ["max_surge", "max_unavailable"].map(
    (name) => `\`${pathOf(pool, `upgrade_settings.${name}`)}\``,
  );
  if (settings.isSpot) {
    const isSet = isTerraform ? (surge ?? unavailable) !== undefined : isPositive(surge) || isPositive(unavailable);
    if (isSet)
      refuse("SpotUpgradeSettings", `a spot pool can have neither ${surgeName} nor ${unavailableName}`, "Remove them.");
  } else if (budgetAttributes.some((attribute) => settings.lacks(attribute))) {
    return;
  } else if (settings.isSystem && (isPositive(unavailable) || (pool.isDefault && unavailable !== undefined))) {
    const problem = pool.isDefault
      ? `the default pool has no ${unavailableName}`
      : `AKS refuses ${unavailableName} on a system pool`;
    refuse(
      "MaxUnavailableOnSystemPool",
      problem,
      `Remove it and set ${surgeName} to 1 or more, or move the workloads to a user pool.`,
    );
  } else if (
    !isPositive(surge) &&
    !isPositive(unavailable) &&
    (surge !== undefined || (isTerraform && unavailable !== undefined))
  ) {
    refuse(
      "NoUpgradeBudget",
      `${surgeName} and ${unavailableName} are both 0, which AKS refuses: no node could be upgraded`,
      "Set one of them above 0.",
    );
  } else if (isPositive(surge) && isPositive(unavailable)) {
    if (isTerraform)
      refuse(
        "SurgeAndUnavailable",
        `the azurerm provider refuses ${surgeName} together with ${unavailableName}`,
        "Keep one of them.",
      );
    else
      refuse(
        "SurgeAndUnavailable",
        `${surgeName} and ${unavailableName} are both above 0, which only a preview of AKS accepts. It falls back on the second if it cannot surge, so the plan uses the surge alone`,
        "Set one of them to 0.",
        "warning",
      );
  } else if (isTerraform && surge !== undefined && unavailable !== undefined) {
    const [zero, other] = isPositive(surge) ? [unavailableName, surgeName] : [surgeName, unavailableName];
    refuse(
      "LeaveOutZero",
      `the azurerm provider wants ${zero} left out: it refuses it beside ${other}, even at 0`,
      `Remove ${zero}. The provider then sends 0 for it, which is what is planned here.`,
      "warning",
    );
  } else if (
    pool.resource.format === "hcl" &&
    settings.has("upgrade_settings") &&
    (surge ?? unavailable) === undefined
  ) {
    refuse(
      "NoUpgradeBudget",
      `the azurerm provider refuses an \`upgrade_settings\` block without ${pool.isDefault ? surgeName : `${surgeName} or ${unavailableName}`}`,
      'Add `max_surge = "10%"`, which is the default.',
    );
  }
}

function checkRanges(settings: Settings, { nodes, maxSurge, operation }: Work, refuse: Refuse): void {
  const named = (attribute: string): string => `\`${pathOf(settings.pool, attribute)}\``;
  const outOfRange = (problem: string, fix: string): void => refuse("SettingOutOfRange", problem, fix);
  for (const [name, most] of [
    ["drain_timeout_in_minutes", 1440],
    ["node_soak_duration_in_minutes", 30],
  ] as const) {
    const attribute = `upgrade_settings.${name}`;
    if ((settings.number(attribute) ?? 0) > most) outOfRange(`${named(attribute)} can be ${most} at most`, "Lower it.");
  }
  for (const name of ["max_surge", "max_unavailable"]) {
    const amount = settings.amount(name);
    if (amount?.endsWith("%") && Number.parseInt(amount, 10) > 100)
      outOfRange(`${named(`upgrade_settings.${name}`)} can be 100% at most`, "Lower it.");
  }
  const blocked = settings.amount("max_blocked_nodes");
  if (blocked && nodesOf(blocked, nodes) < maxSurge)
    outOfRange(`${named("upgrade_settings.max_blocked_nodes")} must be at least the surge`, "Raise it.");
  const [min, max] = [settings.number("min_count"), settings.number("max_count")];
  const bounds = `${named("min_count")} and ${named("max_count")}`;
  const autoscaling = named("auto_scaling_enabled");
  if (settings.isAutoscaled) {
    if (!settings.has("max_count") || (min ?? 0) > (max ?? Number.POSITIVE_INFINITY))
      outOfRange(`with ${autoscaling}, ${bounds} must be set, the first no higher than the second`, "Correct them.");
  } else if ((min || max) && !settings.lacks("auto_scaling_enabled")) {
    outOfRange(`${bounds} need ${autoscaling}`, "Remove them, or turn autoscaling on.");
  }
  const peak = nodes + (operation === "upgrade" ? maxSurge : 0);
  if (peak > mostNodes)
    refuse(
      "PoolTooLarge",
      `it would reach ${peak} nodes, and AKS allows a pool ${mostNodes}, surge included`,
      "Lower the surge, or split the pool.",
    );
}

const mostKubenetNodes = 400;

/** Kubenet needs a route for each node, and a route table holds only so many. */
export function kubenetFindings(works: readonly Work[]): Finding[] {
  const growing = works.filter((work) => peakOf(work) > work.nodesBefore);
  const peak = works.reduce((sum, work) => sum + peakOf(work), 0);
  if (peak <= mostKubenetNodes || growing.length === 0) return [];
  const message = `The cluster would reach ${peak} nodes, and kubenet allows ${mostKubenetNodes}.`;
  const objects = growing.map(({ id }) => id);
  return [finding("blocker", "ClusterTooLarge", message, "Lower the surge, or move to Azure CNI Overlay.", objects)];
}

const peakOf = ({ nodes, maxSurge, operation }: Work): number =>
  nodes + (operation === "upgrade" ? maxSurge : operation === "rotate" ? nodes : 0);

export function rejections(work: Work, cluster: ClusterChange, isTouched: boolean): Finding[] {
  const { id, pool, settings, operation, edits } = work;
  const findings = poolSkew(work, cluster);
  // Azure has accepted what is there, and Terraform will send nothing.
  if (!isTouched && pool.resource.action === "no-op") return findings;
  const refuse: Refuse = (code, problem, fix, severity = "blocker") => {
    findings.push(finding(severity, code, `${id}: ${problem}.`, fix, [id]));
  };
  checkBudget(settings, refuse);
  checkRanges(settings, work, refuse);
  if (settings.isSpot && settings.isSystem)
    refuse("SpotUpgradeSettings", "a system pool cannot be a spot pool", "Make it a user pool.");
  const temporary = word(pool, "temporary_name_for_rotation");
  if (
    operation === "rotate" &&
    (!settings.has("temporary_name_for_rotation") || (temporary && temporary === word(pool, "name")))
  ) {
    const causes = edits
      .filter(({ effect }) => effect === "rotate")
      .map(({ attribute }) => `\`${pathOf(pool, attribute)}\``);
    refuse(
      "TemporaryNameMissing",
      `changing ${listed(causes)} rotates the pool. \`terraform plan\` accepts that, but without a \`${pathOf(pool, "temporary_name_for_rotation")}\` of its own \`terraform apply\` fails`,
      "Set it to a name that no pool has.",
    );
  }
  if (
    operation === "replace" &&
    (pool.resource.protected || (cluster.isReplaced && cluster.cluster.resource?.protected))
  )
    refuse(
      "DestroyPrevented",
      "the change replaces it, which `lifecycle.prevent_destroy` forbids",
      "Take back the edit that forces the replacement.",
    );
  if (
    operation === "replace" &&
    pool.resource.createsFirst &&
    !pool.isDefault &&
    !cluster.isReplaced &&
    !edits.some(({ attribute }) => attribute === "name")
  )
    refuse(
      "NameTaken",
      "`create_before_destroy` makes the new pool while the old one still has its name",
      "Give the new pool another name.",
    );
  return findings;
}

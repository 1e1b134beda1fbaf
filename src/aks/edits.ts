import { isObject } from "../api/json.ts";
import { computed, defaults, type Effect, versioning } from "./effects.ts";
import { oldNames, type Resource, read, word } from "./model.ts";
import { compare, isOpaque, reveal, Sensitive } from "./values.ts";

/** The attributes that differ between two states of a pool or cluster. */

export interface Edit {
  attribute: string;
  from: unknown;
  to: unknown;
  effect: Effect;
  /** False where a value that is not known may turn out the same. */
  certain: boolean;
}

interface Holder {
  resource: Resource;
  values: unknown;
  isDefault?: boolean;
}

const comparedByPart = new Set(["upgrade_settings", "network_profile"]);
const renamed = ["auto_scaling_enabled", "host_encryption_enabled", "node_public_ip_enabled"];

function keysOf(value: unknown): string[] {
  const [block] = [reveal(value)].flat().map(reveal);
  return isObject(block) && !isOpaque(block) ? Object.keys(block) : [];
}

function attributesOf(sides: Holder[]): string[] {
  const top = new Set([...sides.flatMap(({ values }) => keysOf(values)), ...renamed]);
  // A pool that is unknown as a whole may differ in anything.
  if (sides.some(({ values }) => isOpaque(reveal(values)))) top.add("vm_size");
  return [...top].flatMap((name) => {
    if (oldNames.has(name)) return [];
    const parts = comparedByPart.has(name) ? sides.flatMap((side) => keysOf(read(side, name))) : [];
    return parts.length > 0 ? [...new Set(parts)].map((part) => `${name}.${part}`) : [name];
  });
}

function isIgnored({ resource, isDefault }: Holder, attribute: string): boolean {
  const path = `${isDefault ? "default_node_pool." : ""}${attribute}.`;
  return resource.ignored?.some((ignored) => ignored === "all" || path.startsWith(`${ignored}.`)) ?? false;
}

/** An attribute once the change is applied, which is not always what the new side says. */
export function valueAfter(before: Holder | undefined, after: Holder, attribute: string): unknown {
  if (before && isIgnored(after, attribute)) return read(before, attribute);
  return read(after, attribute) ?? (isKept(after, attribute) ? read(before, attribute) : undefined);
}

/** Whether leaving an attribute out leaves it as it is. */
function isKept(after: Holder, attribute: string): boolean {
  if (after.resource.format !== "azure")
    return computed.has(attribute) || (attribute.startsWith("network_profile") && !read(after, "network_profile"));
  if (attribute === "min_count" || attribute === "max_count") return read(after, "auto_scaling_enabled") !== false;
  return !attribute.startsWith("upgrade_settings");
}

/** `1.33` stands for whichever patch is running, and naming that patch changes nothing. */
function isRunning(before: Holder, version: unknown): boolean {
  const running = word(before, "current_orchestrator_version") ?? word(before, "orchestrator_version");
  return `${running}.`.startsWith(`${reveal(version)}.`);
}

export function editsOf(
  before: Holder,
  after: Holder,
  effectOf: (attribute: string, from: unknown, to: unknown) => Effect,
): Edit[] {
  const edits = attributesOf([before, after]).flatMap((attribute): Edit[] => {
    const [from, to] = [read(before, attribute), valueAfter(before, after, attribute)];
    const verdict = compare(from ?? defaults[attribute], to ?? defaults[attribute]);
    if (verdict === "same" || (attribute === "orchestrator_version" && isRunning(before, to))) return [];
    const effect = effectOf(attribute, from, to);
    // These only report, so an edit cannot be told from a field that one side leaves out.
    const reports = versioning.has(attribute) && attribute !== "orchestrator_version";
    if (reports && (from === undefined || verdict === "undecided")) return [];
    // State holds what the provider filled in, and a configuration does not.
    if (effect === "unmodelled" && to === undefined && before.resource.format !== after.resource.format) return [];
    const hide = (value: unknown): unknown =>
      value !== undefined && [from, to].some((side) => side instanceof Sensitive) ? new Sensitive(value) : value;
    return [{ attribute, from: hide(from), to: hide(to), effect, certain: verdict === "different" }];
  });
  const asked = edits.some(({ attribute }) => attribute === "orchestrator_version");
  return edits.filter(({ attribute }) => !asked || attribute !== "current_orchestrator_version");
}

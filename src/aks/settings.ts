import { InputError } from "../api/errors.ts";
import { isObject } from "../api/json.ts";
import { machinesOf } from "../rollout/budget.ts";
import { valueAfter } from "./edits.ts";
import type { NodePool } from "./model.ts";
import { spelled } from "./read/azure.ts";
import { isOpaque, type Opaque, opaqueIn, reveal } from "./values.ts";

/** An attribute as its file spells it. */
export const pathOf = ({ resource, isDefault }: NodePool, attribute: string): string =>
  `${isDefault ? "default_node_pool." : ""}${spelled(resource, attribute)}`;

export const budgetAttributes = ["priority", "upgrade_settings.max_surge", "upgrade_settings.max_unavailable"];

/** A pool's attributes with their types checked. One that is secret or unknown reads as unset: see `lacks`. */
export class Settings {
  readonly pool: NodePool;
  readonly #before: NodePool | undefined;

  constructor(pool: NodePool, before?: NodePool) {
    this.pool = pool;
    this.#before = before;
  }

  raw(attribute: string): unknown {
    return valueAfter(this.#before, this.pool, attribute);
  }

  /** Why an attribute cannot be used, if it cannot. */
  lacks(attribute: string): Opaque | undefined {
    return opaqueIn(this.raw(attribute));
  }

  #read(attribute: string, expected: string, fits: (value: unknown) => boolean): unknown {
    const value = this.raw(attribute);
    if (opaqueIn(value) || value === undefined) return undefined;
    if (fits(value)) return value;
    const { file, address, format } = this.pool.resource;
    const which = format === "azure" ? `node pool ${this.pool.name}` : address;
    throw new InputError(`${file}: ${which}: ${pathOf(this.pool, attribute)} must be ${expected}`);
  }

  #text(attribute: string, expected: string, pattern: RegExp): string | undefined {
    const value = this.#read(attribute, expected, (own) => typeof own !== "object" && pattern.test(String(own)));
    return value === undefined ? undefined : String(value);
  }

  number(attribute: string): number | undefined {
    const text = this.#text(attribute, "a whole number, 0 or more", /^\d{1,9}$/);
    return text === undefined ? undefined : Number(text);
  }

  /** A count or a percentage. */
  amount(attribute: string): string | undefined {
    return this.#text(`upgrade_settings.${attribute}`, 'a count or a percentage, such as "2" or "33%"', /^\d{1,9}%?$/);
  }

  /** Whether it has the last of the values that it may have. */
  is(attribute: string, ...choices: string[]): boolean {
    const text = this.#text(attribute, choices.join(" or "), new RegExp(`^(${choices.join("|")})$`, "i"));
    return text?.toLowerCase() === choices.at(-1)?.toLowerCase();
  }

  list(attribute: string): string[] {
    return ((this.#read(attribute, "a list", Array.isArray) ?? []) as unknown[]).map(String);
  }

  get labels(): Record<string, string> {
    const labels = this.#read("node_labels", "a map", isObject) ?? {};
    return Object.fromEntries(Object.entries(labels).map(([key, value]) => [key, String(value ?? "")]));
  }

  get isSpot(): boolean {
    return this.is("priority", "Regular", "Spot");
  }

  get isSystem(): boolean {
    return this.pool.isDefault || this.is("mode", "User", "Gateway", "System");
  }

  get isAutoscaled(): boolean {
    return this.is("auto_scaling_enabled", "false", "true");
  }

  get cordons(): boolean {
    return this.is("upgrade_settings.undrainable_node_behavior", "Schedule", "Cordon");
  }

  /** Terraform writes 0 for a timeout that is not set. */
  get drainMinutes(): number {
    return this.number("upgrade_settings.drain_timeout_in_minutes") || 30;
  }

  get soakMinutes(): number {
    return this.number("upgrade_settings.node_soak_duration_in_minutes") ?? 0;
  }

  /** The surge and unavailability of an upgrade at this size. AKS rounds both up, and uses only one of them. */
  budget(nodes: number): { maxSurge: number; maxUnavailable: number } {
    if (this.isSpot) return { maxSurge: 0, maxUnavailable: Math.min(1, nodes) };
    const [surge, unavailable] = [this.amount("max_surge"), this.amount("max_unavailable")];
    const maxSurge = nodesOf(surge ?? (isPositive(unavailable) ? "0" : "10%"), nodes);
    return { maxSurge, maxUnavailable: maxSurge > 0 ? 0 : nodesOf(unavailable ?? "0", nodes) };
  }

  /** Whether an attribute that is only needed for its presence is there. */
  has(attribute: string): boolean {
    const value = reveal(this.raw(attribute));
    return isOpaque(value) || [value ?? []].flat().length > 0;
  }
}

export const isPositive = (amount: string | undefined): boolean => Number.parseInt(amount ?? "0", 10) > 0;

export const nodesOf = (amount: string, nodes: number): number => Math.min(nodes, machinesOf(amount, nodes, Math.ceil));

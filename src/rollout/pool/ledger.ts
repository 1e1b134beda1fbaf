import type { Member, Standing } from "./roster.ts";
import type { PoolView, Revision, Step } from "./view.ts";

/** A pool's counts while one decision is being made. Every step goes through it, so later ones see earlier ones. */
export class Ledger {
  readonly steps: Step[] = [];
  readonly revisions: readonly Revision[];
  /** Every machine, deleting and quarantined ones included. */
  total = 0;
  /** Machines of the current revision or on their way into it, less those that are leaving. */
  fresh = 0;
  /** Machines of the current revision that are leaving. Like upstream, we fill a place only once it is empty. */
  vacating = 0;
  /** Old machines that nothing has been done to yet. */
  old = 0;
  /** Those of `old` that can be updated in place. */
  updatable = 0;
  /** Available machines. One in a harmless update is left out: it stays available, but it sets the pace. */
  serving = 0;
  freshServing = 0;
  updating = 0;
  /** Updates that have failed. They are tried again and again, so they are still under way. */
  retrying = 0;
  readonly #view: PoolView;
  readonly #taken = new Set<Member>();

  constructor(view: PoolView) {
    this.#view = view;
    this.revisions = [...view.old, view.current];
    for (const revision of this.revisions) {
      const { machines } = revision;
      const leaving = machines.count("deleting") + machines.count("quarantined") + machines.count("withdrawn");
      const staying = machines.total - leaving;
      const serving = machines.serving - machines.servingIn("updating");
      this.total += machines.total;
      this.serving += serving;
      this.updating += machines.count("updating");
      this.retrying += machines.count("updateFailed");
      if (revision === view.current) {
        this.fresh += staying;
        this.vacating += leaving;
        this.freshServing += serving;
        continue;
      }
      this.old += staying;
      if (revision.method !== "replace") this.updatable += staying - machines.count("updateFailed");
      const awaitingUpdate = machines.in("withdrawn").filter((member) => member.withdrawal?.before === "update").length;
      this.fresh += awaitingUpdate;
      this.updating += awaitingUpdate;
    }
  }

  get staying(): number {
    return this.fresh + this.old;
  }

  /** How many machines of any revision have this standing. */
  count(standing: Standing): number {
    return this.revisions.reduce((sum, { machines }) => sum + machines.count(standing), 0);
  }

  /** The machines of a standing that have no step yet, in deletion order. */
  *free(revision: Revision, standing: Standing, order = this.#view.policy.order): Generator<Member> {
    for (const member of revision.machines.in(standing, order)) if (!this.#taken.has(member)) yield member;
  }

  /** Records a step that takes a standing machine out of its place, to be deleted or updated. */
  take(step: Extract<Step, { kind: "delete" | "update" | "withdraw" }>): void {
    const { from, machine } = step;
    const serving = machine.serving && machine.standing !== "updating" ? 1 : 0;
    this.steps.push(step);
    this.#taken.add(machine);
    this.serving -= serving;
    if (machine.standing === "updateFailed") this.retrying--;
    if (from === this.#view.current) {
      this.fresh--;
      this.vacating++;
      this.freshServing -= serving;
      return;
    }
    this.old--;
    if (from.method !== "replace" && machine.standing !== "updateFailed") this.updatable--;
    if (step.kind === "update" || (step.kind === "withdraw" && step.before === "update")) {
      this.fresh++;
      this.updating++;
    }
  }
}

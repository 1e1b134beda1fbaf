/** Keeps each settled machine's baseline, and carries out the updates that the manager asks for. */
import { messageOf } from "../api/errors.ts";
import { equal } from "../api/json.ts";
import { kinds } from "../api/kinds.ts";
import { hasAnnotation, idOf, isDeleting, keyOf } from "../api/object.ts";
import type { Machine } from "../api/types.ts";
import { clusterOf, isPaused } from "../controllers/cluster/facts.ts";
import type { Ports } from "../controllers/ports.ts";
import type { HookCall } from "../hooks/server.ts";
import type { HookRequest, HookResponse, MachineObjects } from "../hooks/wire.ts";
import type { Cache } from "../kube/cache.ts";
import { type Controller, ignoresStatus, type Pass } from "../kube/manager.ts";
import { failedWith } from "../kube/port.ts";
import { compareResourceVersions, versionOf } from "../kube/store.ts";
import { NotReady, Topic } from "../kube/topic.ts";
import { updateOf } from "../rollout/marks.ts";
import {
  type Baseline,
  baselineFrom,
  baselineOf,
  hashOf,
  keyOfRule,
  updaterAnnotations as marks,
  rulesDue,
} from "./baseline.ts";
import { replyMargin } from "./can-update.ts";
import { drain, release } from "./nodes.ts";
import { cachedObjects, readObjects } from "./objects.ts";
import { type Rule, rulesUsed, specsOfMachine } from "./rules.ts";

export interface UpdatesOptions {
  rules: readonly Rule[];
  cache: Cache;
  workload: Ports["workload"];
  /** Runs a rule's command, and throws unless it succeeds. */
  run(rule: Rule, desired: MachineObjects): Promise<void>;
}

/** One machine's update, as far as memory goes. Whatever has to outlast a restart is on the Machine. */
interface Job {
  /** As the API had them at the manager's latest call. */
  desired: MachineObjects;
  askedAt: number;
  /** Replies to the calls that are being held: with a failure, or without one when the update is finished. */
  replies: Set<(failure?: string) => void>;
  progress: string;
  command?: { rule: Rule; hash: string; ended: boolean; error?: string };
  setback?: { hash: string; message: string; count: number; retryAt: number };
}

/** No new step starts once the manager has not asked for this long. */
const askLifetime = 60_000;
const retryDelay = (failures: number): number => Math.min(5000 * 2 ** (failures - 1), 300_000);

export class Updates implements Controller<Machine> {
  readonly name = "updater";
  readonly kind = kinds.Machine;
  readonly #options: UpdatesOptions;
  readonly #jobs = new Map<string | undefined, Job>();
  readonly #jobsChanged = new Topic();

  constructor(options: UpdatesOptions) {
    this.#options = options;
    options.cache.store(kinds.Machine).listen((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#jobs.delete(before.metadata.uid);
    });
  }

  wakesOn(before: Machine, after: Machine): boolean {
    return ignoresStatus(before, after) || this.#jobs.has(after.metadata.uid);
  }

  /** The UpdateMachine hook. It holds its reply while it can, so that a quick update costs one call. */
  async update(request: HookRequest<"UpdateMachine">, { deadline }: HookCall): Promise<HookResponse<"UpdateMachine">> {
    const desired = await this.#verified(request.desired);
    const { uid } = desired.machine.metadata;
    const job = this.#jobs.get(uid) ?? { desired, askedAt: 0, replies: new Set(), progress: "Starting" };
    this.#jobs.set(uid, Object.assign(job, { desired, askedAt: Date.now() }));
    return new Promise((resolve, reject) => {
      const reply = (failure?: string): void => {
        clearTimeout(timer);
        if (failure) reject(new Error(failure));
        else resolve({ retryAfterSeconds: 0 });
      };
      const timer = setTimeout(
        () => {
          job.replies.delete(reply);
          resolve({ retryAfterSeconds: 1, message: job.progress });
        },
        deadline - replyMargin - Date.now(),
      ).unref();
      job.replies.add(reply);
      this.#jobsChanged.changed();
    });
  }

  /** A request only says which machine to look at. What commands get comes from the API. */
  async #verified(asked: MachineObjects): Promise<MachineObjects> {
    const { cache, rules } = this.#options;
    const { namespace, name } = asked.machine.metadata;
    const machine = await cache.api.get(kinds.Machine, namespace, name);
    const stored = machine && (await readObjects(cache.api, machine));
    // After the last wait, so that no job is made for a Machine whose deletion has been seen already.
    if (!machine || cache.store(kinds.Machine).objects.get(keyOf(machine))?.metadata.uid !== machine.metadata.uid) {
      throw new Error(`Machine ${keyOf(asked.machine)} is not known to the updater`);
    }
    if (!updateOf(machine) || isDeleting(machine)) throw new Error(`${idOf(machine)} is not being updated in place`);
    if (!stored || rulesUsed(rules, specsOfMachine(stored), specsOfMachine(asked)).length > 0) {
      throw new Error(`the request does not match ${idOf(machine)} as the API has it`);
    }
    return stored;
  }

  async reconcile(machine: Machine, pass: Pass): Promise<void> {
    const job = this.#jobs.get(machine.metadata.uid);
    if (job || updateOf(machine)) pass.follow(this.#jobsChanged);
    if (isDeleting(machine) || job?.command?.ended === false) return;
    if (job && compareResourceVersions(versionOf(machine), versionOf(job.desired.machine)) < 0) return;
    if (!updateOf(machine)) {
      this.#jobs.delete(machine.metadata.uid);
      return this.#settle(machine, pass);
    }
    if (!job) return;
    try {
      await this.#advance(machine, job, pass);
    } catch (error) {
      if (!(error instanceof NotReady || failedWith(error, 409))) job.progress = messageOf(error);
      throw error;
    }
  }

  /** Outside an update a machine is what its specs say. This also tidies up after an update that was called off. */
  async #settle(observed: Machine, pass: Pass): Promise<void> {
    const { rules } = this.#options;
    const machine = await this.#finish(observed, pass);
    const cached = cachedObjects(pass.kube, machine);
    if (!cached || equal(baselineOf(machine, rules), baselineFrom(rules, specsOfMachine(cached)))) return;
    const objects = await readObjects(pass.kube.api, machine);
    // An update marks the Machine before it changes any spec, so this write fails if one has begun.
    if (objects) await record(pass, machine, baselineFrom(rules, specsOfMachine(objects)));
  }

  async #finish(machine: Machine, pass: Pass): Promise<Machine> {
    if (hasAnnotation(machine, marks.draining)) await release(this.#options.workload, machine, pass);
    return annotate(pass, machine, { [marks.draining]: null, [marks.failure]: null });
  }

  /** Takes one step. The write, or the command's end, brings the next. */
  async #advance(observed: Machine, job: Job, pass: Pass): Promise<void> {
    const { rules, workload } = this.#options;
    const { desired, replies } = job;
    // A call that arrives during this pass may carry other specs, so it is left to the next.
    const held = [...replies];
    let machine = observed;
    const reply = async (failure?: string): Promise<void> => {
      await (failure ? annotate(pass, machine, { [marks.failure]: failure }) : this.#finish(machine, pass));
      for (const one of held) if (replies.delete(one)) one(failure);
    };

    machine = await this.#noteResult(machine, job, pass);
    const baseline = baselineOf(machine, rules);
    if (!baseline) {
      return reply(
        "The updater has no baseline for these rules. Restore the rules that the update began with, or delete the Machine.",
      );
    }
    const specs = specsOfMachine(desired);
    const due = rulesDue(rules, baseline, specs);
    const [rule] = due;
    if (!rule) return reply();
    const disruptive = due.find((one) => one.affectsAvailability);
    if (disruptive && updateOf(machine)?.affectsAvailability === false) {
      return reply(
        `Rule ${disruptive.name} affects availability, but this update began as a harmless one. Delete the Machine to replace it.`,
      );
    }
    const hash = hashOf(rule, specs);
    if (job.setback?.hash === hash && pass.now < job.setback.retryAt) return reply(job.setback.message);
    if (pass.now > job.askedAt + askLifetime || isPaused(machine, clusterOf(pass.kube, machine))) return;
    if (rule.affectsAvailability) {
      machine = await annotate(pass, machine, { [marks.draining]: "" });
      const waitingFor = await drain(workload, machine, pass);
      if (waitingFor) {
        job.progress = `Draining before rule ${rule.name}:\n${waitingFor}`;
        return;
      }
    }
    await record(pass, machine, { ...baseline, [keyOfRule(rule)]: "" });
    this.#start(job, rule, hash, desired);
  }

  #start(job: Job, rule: Rule, hash: string, desired: MachineObjects): void {
    job.progress = `Running rule ${rule.name}`;
    job.command = { rule, hash, ended: false };
    const end = (error?: string): void => {
      job.command = { rule, hash, ended: true, error };
      this.#jobsChanged.changed();
    };
    this.#options.run(rule, desired).then(
      () => end(),
      (error) => end(`Rule ${rule.name} failed: ${messageOf(error)}`),
    );
  }

  /** A result is forgotten only once it is written, so a conflict never runs a command twice. */
  async #noteResult(machine: Machine, job: Job, pass: Pass): Promise<Machine> {
    if (!job.command) return machine;
    const { rule, hash, error } = job.command;
    const baseline = baselineOf(machine, this.#options.rules);
    const noted =
      !error && baseline ? await record(pass, machine, { ...baseline, [keyOfRule(rule)]: hash }, true) : machine;
    const count = job.setback?.hash === hash ? job.setback.count + 1 : 1;
    job.setback = error ? { hash, message: error, count, retryAt: pass.now + retryDelay(count) } : undefined;
    job.command = undefined;
    return noted;
  }
}

const annotate = (pass: Pass, machine: Machine, annotations: Record<string, string | null>): Promise<Machine> =>
  pass.kube.patch(machine, { metadata: { annotations } });

const record = (pass: Pass, machine: Machine, baseline: Baseline, succeeded = false): Promise<Machine> =>
  annotate(pass, machine, { [marks.baseline]: JSON.stringify(baseline), ...(succeeded && { [marks.failure]: null }) });

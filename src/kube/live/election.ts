import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { messageOf } from "../../api/errors.ts";
import { failedWith } from "../port.ts";
import { LiveApi } from "./api.ts";
import type { Endpoint } from "./endpoint.ts";
import { type Lease, LeaseObserver, leaseKind } from "./lease.ts";
import type { Log } from "./log.ts";
import { pause } from "./waiting.ts";

/** Gives a reason not to lead now, if there is one. It is asked before each write too, so it has to be cheap. */
export type Objection = () => string | undefined;

export async function firstOf(pending: Promise<Objection>[]): Promise<Objection> {
  const objections = await Promise.all(pending);
  return () => objections.map((objection) => objection()).find(Boolean);
}

export interface ElectionOptions {
  endpoint: Endpoint;
  namespace: string;
  name: string;
  log: Log;
  /** Ends the campaign, and releases the lease. */
  signal: AbortSignal;
  /** How long the others wait for a silent leader. It gives up after two thirds of that. By default 15. */
  leaseSeconds?: number;
  objection?: Objection;
}

/** One unbroken spell as leader. Whatever it cached dies with it. */
export interface Term {
  /** Aborts when the term is lost, or the campaign ends. */
  readonly signal: AbortSignal;
  /** Throws once the lease may be someone else's. Call it right before each effect. */
  check(): void;
}

/**
 * Campaigns for a Lease, runs `lead` for each term, and campaigns again after a loss. `lead` should
 * return soon after its term's signal aborts. If it throws, the lease is released and so does this.
 */
export async function leadWhile(options: ElectionOptions, lead: (term: Term) => Promise<void>): Promise<void> {
  const { log, signal } = options;
  const candidate = new Candidate(options);
  let lastReason: string | undefined;
  try {
    while (!signal.aborted) {
      const asked = now();
      const reason = options.objection?.() ?? (await candidate.claim().catch(messageOf));
      if (reason === undefined) await serve(candidate, new Tenure(options, asked), options, lead);
      else if (reason !== lastReason) log.info({ reason }, "standing by");
      lastReason = reason;
      await pause(candidate.interval, signal);
    }
  } finally {
    candidate.close();
  }
}

async function serve(
  candidate: Candidate,
  term: Tenure,
  { log }: ElectionOptions,
  lead: (term: Term) => Promise<void>,
) {
  log.info({ identity: candidate.identity }, "leading");
  const renewing = (async () => {
    while (await pause(candidate.interval, term.signal)) {
      const asked = now();
      try {
        const reason = await candidate.claim();
        if (reason === undefined) term.extend(asked);
        else term.end(reason);
      } catch (error) {
        log.warn({ error: messageOf(error) }, "could not renew the lease");
      }
    }
  })();
  try {
    await lead(term);
  } finally {
    const reason = term.end("the term is over");
    log.info({ reason }, "no longer leading");
    await renewing;
    await candidate.release().catch((error) => log.warn({ error: messageOf(error) }, "could not release the lease"));
  }
}

/** Both clocks: one can be set back, and the other stands still while the machine sleeps. */
const now = (): [number, number] => [Date.now(), performance.now()];
type Instant = ReturnType<typeof now>;

const leaseSecondsOf = (options: ElectionOptions): number => options.leaseSeconds ?? 15;

class Tenure implements Term {
  readonly #ended = new AbortController();
  readonly #options: ElectionOptions;
  readonly #watchdog = setInterval(() => this.#fault(), 250);
  readonly #stop = (): void => this.#ended.abort();
  #renewed: Instant;
  #reason: string | undefined;

  constructor(options: ElectionOptions, renewed: Instant) {
    this.#options = options;
    this.#renewed = renewed;
    if (options.signal.aborted) this.#stop();
    options.signal.addEventListener("abort", this.#stop);
  }

  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  readonly check = (): void => {
    const reason = this.#fault();
    if (reason !== undefined) throw new Error(`no longer the leader: ${reason}`);
  };

  /** A renewal cannot mend a term that has lapsed: someone else may have led in between. */
  extend(renewed: Instant): void {
    if (this.#fault() === undefined) this.#renewed = renewed;
  }

  /** Gives the first reason that the term ended for. */
  end(reason: string): string {
    this.#reason ??= reason;
    clearInterval(this.#watchdog);
    this.#options.signal.removeEventListener("abort", this.#stop);
    this.#stop();
    return this.#reason;
  }

  /** Reads the clocks itself, since after a freeze a write may run before any timer does. */
  #fault(): string | undefined {
    const elapsed = Math.max(Date.now() - this.#renewed[0], performance.now() - this.#renewed[1]);
    const lapsed = elapsed > (leaseSecondsOf(this.#options) * 1000 * 2) / 3;
    const reason = this.#reason ?? (lapsed ? "the lease was not renewed in time" : this.#options.objection?.());
    return reason === undefined ? undefined : this.end(reason);
  }
}

class Candidate {
  readonly identity = `${hostname()}_${randomUUID()}`;
  readonly interval: number;
  readonly #options: ElectionOptions;
  /** A connection of its own, so that a renewal never queues behind a rollout's writes. */
  readonly #api: LiveApi;
  readonly #observer = new LeaseObserver();
  #held: Lease | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.interval = (leaseSecondsOf(options) * 1000) / 7.5;
    this.#api = new LiveApi(options.endpoint, { timeout: this.interval * 2 });
  }

  /** Takes or renews the lease, or says who has it. */
  async claim(): Promise<string | undefined> {
    const { namespace, name } = this.#options;
    const lease = this.#held ?? (await this.#api.get(leaseKind, namespace, name));
    const ours = lease?.spec?.holderIdentity === this.identity;
    if (lease) this.#observer.observe(lease);
    if (!ours && this.#observer.holder) return `${this.#observer.holder} holds the lease ${namespace}/${name}`;
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const taken = { acquireTime: renewTime, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 };
    const terms = { holderIdentity: this.identity, leaseDurationSeconds: leaseSecondsOf(this.#options), renewTime };
    const spec = ours ? terms : { ...terms, ...taken };
    const { apiVersion, kind } = leaseKind;
    const wasHeld = this.#held !== undefined;
    this.#held = undefined;
    try {
      this.#held = await (lease
        ? this.#write(lease, spec)
        : this.#api.create({ apiVersion, kind, metadata: { namespace, name }, spec }));
    } catch (error) {
      // Someone has touched our lease. Find out now whether it is still ours.
      if (wasHeld && failedWith(error, 404, 409)) return this.claim();
      throw error;
    }
    return undefined;
  }

  async release(): Promise<void> {
    const lease = this.#held;
    this.#held = undefined;
    if (lease) await this.#write(lease, { holderIdentity: "" });
  }

  close(): void {
    this.#api.close();
  }

  #write(lease: Lease, spec: Lease["spec"]): Promise<Lease> {
    return this.#api.patch(lease, { metadata: { resourceVersion: lease.metadata.resourceVersion }, spec });
  }
}

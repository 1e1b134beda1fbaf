import { ApiError } from "../../src/kube/port.ts";

const writes = ["create", "patch", "apply", "delete", "evict"];
const hookTimeout = 30_000;
const never = () => new Promise(() => {});

/** What goes wrong between the manager and its API servers. Change the fields as a test goes. */
export class Faults {
  /** How long watch events take to arrive, in milliseconds. */
  lag = 0;
  /** Decides each write's fate. A "crash" or "lostReply" write takes effect; a "conflict" or "throttled" one does not. */
  fate: (write: {
    verb: string;
    object: any;
    count: number;
  }) => "crash" | "lostReply" | "conflict" | "throttled" | undefined = () => undefined;
  /** Whether a watch event is dropped in favour of a later one for the same object, as after a relist. */
  skips: () => boolean = () => false;
  /** Decides each hook call's fate. One that "hangs" fails when its timeout is up, and a "slow" one just makes it. */
  hookFate: (hook: string) => "fails" | "hangs" | "slow" | "lostReply" | undefined = () => undefined;
  /** Whether the reply to a change of etcd's members or leader is lost. */
  losesEtcdReply: () => boolean = () => false;
  /** Every write that reached a server, as "verb Kind/name". */
  readonly writes: string[] = [];
  crashes = 0;
  #life = { dead: false };
  world;

  /** Kills the manager, and leaves it down until the next `crash`. */
  kill() {
    this.#life.dead = true;
    void this.world.manager.stop();
  }

  get isDown() {
    return this.#life.dead;
  }

  /** Kills the manager and starts another. */
  crash() {
    this.crashes++;
    this.#life.dead = true;
    this.#life = { dead: false };
    this.world.restartManager();
  }

  /** For `World`'s option of the same name. */
  intercept = (api) => {
    const life = this.#life;
    const write =
      (verb) =>
      async (object, ...rest) => {
        if (life.dead) await never();
        const fate = this.fate({ verb, object, count: this.writes.length + 1 });
        if (fate === "conflict" && verb !== "evict") throw new ApiError(409, "injected conflict");
        if (fate === "throttled" && verb !== "evict") throw new ApiError(429, "injected throttling");
        this.writes.push(`${verb} ${object.kind}/${object.metadata.name}`);
        const reply = api[verb](object, ...rest);
        if (fate === "crash") this.crash();
        const result = await reply;
        await (life.dead && never());
        if (fate === "lostReply") throw new Error("injected loss of a reply");
        return result;
      };
    return {
      get: (...args) => api.get(...args),
      list: (...args) => api.list(...args),
      watch: (kind, scope, sink) => api.watch(kind, scope, this.#delayed(sink, life)),
      ...Object.fromEntries(writes.map((verb) => [verb, write(verb)])),
    };
  };

  /** For `World`'s option of the same name. A dead manager reaches neither extensions nor etcd. */
  interceptPorts = (ports) => {
    const life = this.#life;
    const call = async (kube, hook, ...rest) => {
      if (life.dead) await never();
      const fate = this.hookFate(hook);
      if (fate === "hangs" || fate === "slow") await new Promise((end) => this.world.clock.after(hookTimeout, end));
      if (fate === "hangs" || fate === "fails") throw new Error(`injected: the extension ${fate}`);
      const reply = await ports.hooks.call(kube, hook, ...rest);
      if (fate === "lostReply") throw new Error("injected loss of a hook's reply");
      return reply;
    };
    const etcd = (...where) => {
      const real = ports.controlPlanes.etcd(...where);
      const change =
        (verb) =>
        async (...args) => {
          if (life.dead) await never();
          await real[verb](...args);
          if (this.losesEtcdReply()) throw new Error("injected loss of etcd's reply");
        };
      return {
        report: (node) => real.report(node),
        moveLeader: change("moveLeader"),
        removeMember: change("removeMember"),
      };
    };
    return {
      ...ports,
      hooks: { handlers: (...args) => ports.hooks.handlers(...args), call },
      controlPlanes: { etcd, certificateExpiry: (...args) => ports.controlPlanes.certificateExpiry(...args) },
    };
  };

  #delayed(sink, life) {
    const queue: { verb: string; object: any }[] = [];
    let lastDue = 0;
    const deliver = () => {
      const { verb, object } = queue.shift()!;
      const superseded = verb === "put" && queue.some((later) => later.object.metadata.uid === object.metadata.uid);
      if (!life.dead && !(superseded && this.skips())) sink[verb](object);
    };
    const later = (verb) => (object) => {
      if (this.lag === 0 && queue.length === 0) return sink[verb](object);
      const { clock } = this.world;
      lastDue = Math.max(lastDue, clock.now() + this.lag);
      queue.push({ verb, object });
      clock.after(lastDue - clock.now(), deliver);
    };
    return {
      replace: sink.replace.bind(sink),
      health: sink.health.bind(sink),
      put: later("put"),
      remove: later("remove"),
    };
  }
}

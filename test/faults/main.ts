// `npm run faults`: runs many seeds, one process to a core, or replays one with a trace.
import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { runSeed } from "./seed.ts";

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

const failureOf = (seed, print?) =>
  runSeed(seed, print).then(
    () => undefined,
    (error) => (error.code === "ERR_ASSERTION" ? error.message : error.stack),
  );

async function replay(seed) {
  const failure = await failureOf(seed, console.log);
  console.log(failure ? `Seed ${seed} fails: ${failure}` : `Seed ${seed} passes.`);
  return !failure;
}

async function sweep({ first, seeds, jobs, bail }) {
  const began = Date.now();
  const tally = { started: 0, run: 0, failed: 0 };
  const progress = () =>
    `${tally.run} of ${seeds} seeds, ${tally.failed} failed, ${Math.round((Date.now() - began) / 1000)} s`;
  async function work() {
    const worker = fork(process.argv[1], ["--worker"]);
    const died = once(worker, "exit").then(() => [{ failure: "its process died", died: true }]);
    while (tally.started < seeds && !(bail && tally.failed)) {
      const seed = first + tally.started++;
      worker.send(seed);
      const [result] = await Promise.race([once(worker, "message"), died]);
      if (result.failure) console.log(`Seed ${seed} fails: ${result.failure.split("\n")[0]}`);
      tally.failed += result.failure ? 1 : 0;
      if (++tally.run % 100 === 0 && tally.run < seeds) console.log(progress());
      if (result.died) return work();
    }
    worker.disconnect();
  }
  await Promise.all(Array.from({ length: jobs }, work));
  console.log(progress());
  if (tally.failed) console.log("Replay one with: npm run faults -- --seed N");
  return !tally.failed;
}

if (process.argv[2] === "--worker") {
  process.on("message", async (seed) => process.send?.({ failure: await failureOf(seed) }));
} else {
  const options = new Command("npm run faults --")
    .option("--seed <n>", "replay this seed, and print every move, fault and write", count)
    .option("--seeds <n>", "how many seeds to run", count, 10_000)
    .option("--first <n>", "the first seed", count, 1)
    .option("--jobs <n>", "processes", count, availableParallelism())
    .option("--bail", "stop at the first failure")
    .parse()
    .opts<any>();
  process.exitCode = (await (options.seed ? replay(options.seed) : sweep(options))) ? 0 : 1;
}

// `npm run test:upstream`. Its arguments go to vitest.
import { spawnSync } from "node:child_process";
import { builtRollwright } from "./support/build.ts";
import { enterPrivateNetwork } from "./support/network.ts";

enterPrivateNetwork();
process.env.ROLLWRIGHT_BUILD = builtRollwright();
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "test/upstream/vitest.config.ts"];
const { status } = spawnSync(process.execPath, [...vitest, ...process.argv.slice(2)], {
  stdio: "inherit",
});
process.exit(status ?? 1);

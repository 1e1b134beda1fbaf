import { spawnSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";

const currentNetwork = () => readlinkSync("/proc/self/ns/net");

/** Whether this process has left the network that its command started in, for one that has only loopback. */
function isPrivate() {
  const left = process.env.ROLLWRIGHT_OUTER_NETWORK;
  const addresses = Object.values(networkInterfaces()).flat();
  return Boolean(left) && left !== currentNetwork() && addresses.every((address) => address?.internal);
}

export function requirePrivateNetwork() {
  if (isPrivate()) return;
  throw new Error("Upstream's programs listen on every interface, so they start only in a private network namespace.");
}

/** Returns only in a private network namespace. Elsewhere it runs this command again in one, and exits as that did. */
export function enterPrivateNetwork() {
  if (process.env.ROLLWRIGHT_OUTER_NETWORK) return requirePrivateNetwork();
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { status, error } = spawnSync(
    "unshare",
    ["--net", ...asRoot, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...command],
    { stdio: "inherit", env: { ...process.env, ROLLWRIGHT_OUTER_NETWORK: currentNetwork() } },
  );
  if (error) console.error(`This needs Linux, with unshare and ip: ${error.message}`);
  process.exit(status ?? 1);
}

// Times `takeover` and `handback` on a small and a larger fleet. Usage: npm run bench:takeover
import { enterPrivateNetwork } from "../../test/upstream/support/network.ts";

enterPrivateNetwork();
const { apply, builtCluster, clusterClass, settled } = await import("../../test/upstream/support/clusters.ts");
const { runAsDeployments } = await import("../../test/upstream/support/deployments.ts");
const { startManagement } = await import("../../test/upstream/support/management.ts");

const management = await startManagement({ system: "upstream", provider: true });
const stopFollowing = await runAsDeployments(management);

async function seconds(command: string) {
  const began = performance.now();
  await management.rollwright(command);
  return `${command} ${((performance.now() - began) / 1000).toFixed(1)} s`;
}

try {
  await management.start("rollwright");
  await apply(management, ...clusterClass("demo"));
  for (const count of [1, 10]) {
    const names = Array.from({ length: count }, (_, n) => `fleet-${n}`);
    await apply(management, ...names.map((name) => builtCluster(name, "demo", { planes: 1, workers: 10 })));
    for (const name of names) await settled(management, name, { machines: 11 });
    console.log(`${count * 11} machines: ${await seconds("takeover")}, ${await seconds("handback")}`);
  }
} finally {
  await stopFollowing();
  await management.close();
}

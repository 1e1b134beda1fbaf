import { statSync } from "node:fs";
import { type Command, Option } from "commander";
import { InputError } from "../api/errors.ts";
import { readSources, type Source } from "../input/sources.ts";
import type { AksRequest } from "../plan/aks/index.ts";
import type { Plan } from "../plan/result.ts";
import { repeated } from "./options.ts";

/** Tells AKS input from Cluster API's, without loading what reads it. */

export interface AksFlags {
  subnet?: string[];
  network?: AksRequest["network"];
}

interface Flags extends AksFlags {
  from?: string[];
  to: string[];
  engine?: string;
  rules?: string;
}

export const withAksFlags = (command: Command): Command =>
  command
    .option("--subnet <[name=]cidr>", "AKS: the range of the node subnet, or of the named subnet or pool's", repeated)
    .addOption(
      new Option("--network <mode>", "AKS: the network mode, where the input lacks the cluster").choices([
        "node-subnet",
        "overlay",
        "kubenet",
      ]),
    );

const terraformFiles = /\.(?:tf|tofu|tfvars)$/;
const marks = [
  '"terraform_version"',
  '"resource_changes"',
  "azurerm_",
  "Microsoft.ContainerService/",
  "Terraform will",
];

const isClusterApi = ({ bytes }: Source): boolean =>
  bytes.includes("cluster.x-k8s.io/v1") && !bytes.includes('"terraform_version"');

const isAks = ({ path, bytes }: Source): boolean =>
  terraformFiles.test(path) ||
  // A saved plan is a zip file.
  (bytes.toString("latin1", 0, 2) === "PK" && bytes.includes("tfplan")) ||
  marks.some((mark) => bytes.includes(mark)) ||
  (/vmSize|VmSize|agentPoolProfiles/.test(bytes.toString("latin1", 0, 65_536)) && !bytes.includes("apiVersion"));

const terraformIn = (paths: string[]): Promise<Source[]> =>
  readSources(
    paths.filter((path) => path !== "-" && statSync(path).isDirectory()),
    terraformFiles,
  );

/** The plan, if `sources`, which --to names, are AKS input. It never contacts a cluster. */
export async function planIfAks(
  flags: Flags,
  sources: Source[],
  request: Pick<AksRequest, "workloads" | "assumptions" | "now">,
): Promise<Plan | undefined> {
  const clusterApi = sources.some(isClusterApi);
  const stray =
    clusterApi && sources.find((source) => !source.inFolder && isAks(source) && !source.bytes.includes("apiVersion"));
  if (stray && flags.engine !== "aks")
    throw new InputError(`--to holds Cluster API objects, and ${stray.path} is AKS input. Plan the two apart`);
  const to = clusterApi && flags.engine !== "aks" ? [] : [...sources, ...(await terraformIn(flags.to))];
  if (!to.some((source) => isAks(source) && !isClusterApi(source))) {
    if (flags.engine === "aks" && clusterApi)
      throw new InputError("--engine aks plans AKS node pools, not Cluster API objects");
    if (flags.engine !== "aks") {
      if (flags.subnet ?? flags.network) throw new InputError("--subnet and --network apply only to AKS input");
      return undefined;
    }
  }
  if ((flags.engine ?? "aks") !== "aks")
    throw new InputError(`--engine ${flags.engine} plans Cluster API objects, and --to holds AKS input`);
  if (flags.rules !== undefined) throw new InputError("--rules does not apply to AKS, which reimages nodes itself");
  const from = flags.from && [...(await readSources(flags.from)), ...(await terraformIn(flags.from))];
  const { planAks } = await import("../plan/aks/index.ts");
  return planAks({ ...request, from, to, subnets: flags.subnet, network: flags.network });
}

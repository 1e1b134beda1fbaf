import { familyOf, isCidr } from "../cidr.ts";
import { between, filledList, later, options, struct, text } from "./fields.ts";
import { ruled } from "./rules.ts";

export const port = between(1, 65535);

export const clusterNetwork = later(() => {
  const block = ruled(text(43), { message: "must be a CIDR block, such as 10.0.0.0/16", holds: isCidr });
  const cidrBlocks = ruled(filledList(block, 100), {
    message: "may have at most one IPv4 block and one IPv6 block",
    holds: (blocks) => new Set(blocks.map(familyOf)).size === blocks.length,
    cel: "size(self) < 2 || (size(self) == 2 && self[0].contains(':') != self[1].contains(':'))",
    ours: true,
  });
  const ranges = struct({ cidrBlocks });
  return ruled(options({ apiServerPort: port, services: ranges, pods: ranges, serviceDomain: text(253) }), {
    message: "needs a block under pods for each IP family under services",
    holds: ({ pods, services }) => {
      const families = pods?.cidrBlocks.map(familyOf) ?? [];
      return families.length === 0 || (services?.cidrBlocks ?? []).every((cidr) => families.includes(familyOf(cidr)));
    },
    ours: true,
  });
});

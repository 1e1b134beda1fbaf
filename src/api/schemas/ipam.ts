/** IPAddress and IPAddressClaim, which infrastructure providers and address providers exchange. */

import { isIP } from "node:net";
import { between, later, struct, text } from "./fields.ts";
import { ruled } from "./rules.ts";
import { clusterName, contractReference, nameReference, statusOf } from "./shared.ts";

const address = ruled(text(39), { message: "must be an IP address", holds: (value) => isIP(value) !== 0 });

export const ipAddressSpec = later(() =>
  struct(
    { claimRef: nameReference, poolRef: contractReference, address, prefix: between(0, 128) },
    { gateway: address },
  ),
);

export const ipAddressClaimSpec = later(() => struct({ poolRef: contractReference }, { clusterName }));

export const ipAddressClaimStatus = later(() => statusOf({ addressRef: nameReference }, {}));

/** IPAddress and IPAddressClaim, which infrastructure providers and address providers exchange. */
import * as z from "zod/mini";
import { between, struct, text } from "./fields.ts";
import { clusterName, contractReference, nameReference, statusOf } from "./shared.ts";

export const ipAddressSpec = z.lazy(() =>
  struct(
    { claimRef: nameReference, poolRef: contractReference, address: text(39), prefix: between(0, 128) },
    { gateway: text(39) },
  ),
);

export const ipAddressClaimSpec = z.lazy(() => struct({ poolRef: contractReference }, { clusterName }));

export const ipAddressClaimStatus = z.lazy(() => statusOf({ addressRef: nameReference }, {}));

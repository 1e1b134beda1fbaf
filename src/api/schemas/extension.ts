import * as z from "zod/mini";
import { between, keyedList, marked, options, struct, text, textMap } from "./fields.ts";
import { labelSelector, statusOf } from "./shared.ts";

export const extensionConfigSpec = z.lazy(() => {
  const service = struct({ namespace: text(63), name: text(63) }, { path: text(512), port: between(1, 65535) });
  const clientConfig = options({ url: text(512), service, caBundle: marked(text(51200), { format: "byte" }) });
  return struct({ clientConfig }, { namespaceSelector: labelSelector, settings: textMap });
});

export const extensionConfigStatus = z.lazy(() => {
  const handler = struct(
    { name: text(512), requestHook: struct({ apiVersion: text(512), hook: text(256) }) },
    { timeoutSeconds: between(1), failurePolicy: z.enum(["Ignore", "Fail"]) },
  );
  return statusOf({ handlers: keyedList(handler, 512, "name") }, {});
});

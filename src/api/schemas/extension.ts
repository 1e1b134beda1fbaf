import * as z from "zod/mini";
import { between, keyedList, later, marked, matching, options, struct, text, textMap } from "./fields.ts";
import { labelSelector } from "./labels.ts";
import { port } from "./network.ts";
import { either, notBoth, ruled } from "./rules.ts";
import { namespaceName, statusOf } from "./shared.ts";

export const extensionConfigSpec = later(() => {
  const service = struct(
    { namespace: namespaceName, name: namespaceName },
    { path: matching(512, /^\//, 'a path that starts with "/"'), port: marked(port, { default: 443 }) },
  );
  const clientConfig = options({
    url: matching(512, /^https:\/\/[^/]/, "an https URL"),
    service,
    caBundle: marked(text(51200), { format: "byte" }),
  });
  return struct(
    { clientConfig: ruled(clientConfig, either("url", "service"), notBoth("url", "service")) },
    { namespaceSelector: labelSelector, settings: textMap },
  );
});

export const extensionConfigStatus = later(() => {
  const handler = struct(
    { name: text(512), requestHook: struct({ apiVersion: text(512), hook: text(256) }) },
    { timeoutSeconds: between(1), failurePolicy: z.enum(["Ignore", "Fail"]) },
  );
  return statusOf({ handlers: keyedList(handler, 512, "name") }, {});
});

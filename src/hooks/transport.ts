/** What the client and the server agree on: paths, limits and the form of each reply. */
import * as z from "zod";
import { type HookName, hooksApiVersion } from "./wire.ts";

export const defaultTimeoutSeconds = 10;

export const hookPath = (hook: HookName | "Discovery", handler?: string): string =>
  `/${hooksApiVersion}/${handler ? `${hook}/${handler}` : hook}`.toLowerCase();

const maxBodyMiB = 16;

/** Reads a request or a reply. No error quotes it, since it may hold a bootstrap file or a password. */
export async function readJson(body: AsyncIterable<Buffer>): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBodyMiB * 2 ** 20) throw new Error(`the body is larger than ${maxBodyMiB} MiB`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Error("the body is not JSON");
  }
}

/** Go writes null for a list or a patch that it has not set. */
const optional = <T extends z.ZodType>(type: T) => type.nullish().transform((value) => value ?? undefined);

export const outcomeSchema = z.object({ status: z.enum(["Success", "Failure"]), message: optional(z.string()) });

const nothing = z.object({});
const blocking = z.object({ retryAfterSeconds: optional(z.int32().min(0)) });
const patch = z.object({
  patchType: optional(z.enum(["JSONPatch", "JSONMergePatch", ""])),
  patch: optional(z.string()),
});
const steps = optional(z.array(z.object({ version: z.string() })));
const inPlace = (...fields: string[]) =>
  z.object({
    affectsAvailability: optional(z.boolean()),
    ...Object.fromEntries(fields.map((field) => [field, optional(patch)])),
  });

export const replySchemas: Record<HookName, z.ZodType<object>> = {
  BeforeClusterCreate: blocking,
  AfterControlPlaneInitialized: nothing,
  BeforeClusterUpgrade: blocking,
  BeforeControlPlaneUpgrade: blocking,
  AfterControlPlaneUpgrade: blocking,
  BeforeWorkersUpgrade: blocking,
  AfterWorkersUpgrade: blocking,
  AfterClusterUpgrade: blocking,
  BeforeClusterDelete: blocking,
  GenerateUpgradePlan: z.object({ controlPlaneUpgrades: steps, workersUpgrades: steps }),
  DiscoverVariables: z.object({
    variables: optional(z.array(z.looseObject({ name: z.string(), schema: z.looseObject({}) }))),
  }),
  GeneratePatches: z.object({ items: optional(z.array(patch.extend({ uid: z.string() }))) }),
  ValidateTopology: nothing,
  CanUpdateMachine: inPlace("machinePatch", "infrastructureMachinePatch", "bootstrapConfigPatch"),
  CanUpdateMachineSet: inPlace("machineSetPatch", "infrastructureMachineTemplatePatch", "bootstrapConfigTemplatePatch"),
  UpdateMachine: blocking,
};

const handlerSchema = z.object({
  name: z.string().regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "expected a DNS label"),
  requestHook: z.object({
    apiVersion: z.literal(hooksApiVersion),
    hook: z.enum(Object.keys(replySchemas) as HookName[]),
  }),
  timeoutSeconds: optional(z.int().min(0).max(30)).transform((seconds) => seconds ?? defaultTimeoutSeconds),
  failurePolicy: optional(z.enum(["Fail", "Ignore"])).transform((policy) => policy ?? "Fail"),
});

export type DiscoveredHandler = z.output<typeof handlerSchema>;

export const discoverySchema = z.object({
  handlers: optional(
    z
      .array(handlerSchema)
      .max(512)
      .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "two handlers share a name"),
  ),
});

/** The value as the schema reads it. An error names the field at fault. */
export function parsed<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${issue?.path.join(".") || "the body"} is invalid: ${issue?.message}`);
}

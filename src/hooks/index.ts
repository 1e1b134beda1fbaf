/** `rollwright/hooks`: what an extension's author needs. docs/extensions.md is its manual. */
export type { KubeObject } from "../api/object.ts";
export type { Cluster, Machine, MachineSet } from "../api/types.ts";
export { applyHookPatch, mergePatchOf } from "./patch.ts";
export type { Handler, Handlers, HookCall, HookServer, NamedHandler, ServeOptions } from "./server.ts";
export { serveHooks } from "./server.ts";
export type * from "./wire.ts";

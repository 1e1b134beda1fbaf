/** Keeps data usable after it is written: a token lasts until its Node has joined, and a pool's data for ever. */
import type { ObjectMeta } from "../../api/object.ts";
import type { Context } from "./context.ts";
import { renderedFrom, renderedFromAnnotation, tokenIdAnnotation, tokenInSpec, writeJoinData } from "./data.ts";
import { expiryOfToken, extendToken, idOfToken, readToken, tokenLifetime } from "./tokens.ts";

const checkInterval = tokenLifetime / 3;

export async function keepUsable(context: Context, secret: ObjectMeta | undefined): Promise<void> {
  const { ports, pass, config, namespace, owner, cluster } = context;
  const { now } = pass;
  const isPool = owner.role === "pool";
  if (owner.deleting || (isPool ? owner.configName !== config.metadata.name : owner.hasNode)) return;
  // Data that another manager wrote has no record, and taking over is no reason to rewrite it.
  const record = secret?.annotations?.[renderedFromAnnotation];
  if (isPool && record && record !== renderedFrom(context)) await writeJoinData(context);

  const ownId = secret?.annotations?.[tokenIdAnnotation];
  const id = idOfToken(tokenInSpec(context)) ?? ownId;
  if (!id) return;
  const firstCheck = Date.parse(secret?.creationTimestamp ?? "") + checkInterval;
  if (!tokenInSpec(context) && now < firstCheck) return pass.checkAt(firstCheck);

  const workload = ports.workload(pass, namespace, cluster.name);
  if (!workload) return;
  const token = await readToken(workload, id);
  // A machine's token that has expired or was revoked stays so: its data is written once.
  if (!token && !isPool) return;
  // A pool that is still waiting for its first Node may have instances booting with this token.
  const rotates = !token || (isPool && owner.hasNode);
  const due = token ? expiryOfToken(token) - (rotates ? tokenLifetime / 2 : tokenLifetime - checkInterval) : now;
  if (due <= now) await (token && !rotates ? extendToken(workload, token, now) : writeJoinData(context, true));
  pass.checkAt(due <= now ? now + checkInterval : due);
}

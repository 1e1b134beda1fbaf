/** 32-bit FNV-1a, which is what Kubernetes and upstream hash names with. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (const byte of Buffer.from(text)) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash >>> 0;
}

/** A name as a label's value. One that is too long for that is hashed, into the same value that upstream gives. */
export function labelValueFor(name: string): string {
  if (name.length <= 63) return name;
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(hashOf(name));
  return `hash_${bytes.toString("base64url")}_z`;
}

export const toBase64 = (content: string | Uint8Array): string => Buffer.from(content).toString("base64");

export const fromBase64 = (encoded: string): string => Buffer.from(encoded, "base64").toString();

export const dataUrl = (content: string | Uint8Array): string => `data:;base64,${toBase64(content)}`;

/** A Secret's `data`. */
export const base64Values = (values: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, toBase64(value)]));

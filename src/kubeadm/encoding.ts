export const toBase64 = (content: string | Buffer): string => Buffer.from(content).toString("base64");

export const fromBase64 = (encoded: string): string => Buffer.from(encoded, "base64").toString();

import { getHeapStatistics } from "node:v8";
import { InputError } from "../api/errors.ts";

/** What a user's input may hold. docs/limits.md gives the reasons. */
export const limits = {
  /** All the files of one option together. A JSON dump of 150,000 pods is about half of this. */
  inputBytes: 4_000_000_000,
  /** One file that has to be handled as a single text, such as UTF-16 or a file whose comments are kept. */
  textBytes: 250_000_000,
  files: 100_000,
  documents: 1_000_000,
  /** A List's items count as documents of their own. The API server takes no object over 3 MB. */
  yamlDocumentBytes: 8_000_000,
  yamlDocumentValues: 1_000_000,
  /** Larger, because a Terraform plan is one document. */
  jsonDocumentBytes: 100_000_000,
  jsonDocumentValues: 4_000_000,
  nesting: 100,
  machines: 100_000,
  /** Those that plain manifests stand for. Kubernetes itself is built for 150,000. */
  pods: 500_000,
} as const;

export const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6).toLocaleString("en-US")} MB`;

/** Input past a limit. Unlike a syntax error, it is never a reason to pass over a file. */
export class LimitError extends InputError {
  constructor(where: string, problem: string) {
    super(`${where}: ${problem} (see docs/limits.md)`);
  }
}

/** Refuses with advice while that is still possible: running out of heap aborts the process. */
export function checkMemory(where: string, needed: number): void {
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  if (used + needed < limit * 0.8) return;
  const doubled = Math.ceil(limit / 2 ** 30) * 2048;
  throw new LimitError(
    where,
    `the input does not fit in Node.js's heap limit of ${megabytes(limit)}; set NODE_OPTIONS=--max-old-space-size=${doubled}`,
  );
}

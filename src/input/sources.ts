import { closeSync, createReadStream, openSync, readdirSync, readSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { getSystemErrorMap } from "node:util";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { InputError } from "../api/errors.ts";
import { LimitError, limits, megabytes } from "./limits.ts";

/** One file. It is kept as UTF-8 bytes, because a large dump does not fit in a string. */
export interface Source {
  path: string;
  bytes: Buffer;
  /** Found in a folder, where files that are none of our business are expected. */
  inFolder: boolean;
}

function checkTextSize(path: string, bytes: Buffer): void {
  if (bytes.length > limits.textBytes) throw new LimitError(path, `larger than ${megabytes(limits.textBytes)}`);
}

export function textOf({ path, bytes }: Source): string {
  checkTextSize(path, bytes);
  return bytes.toString();
}

export function sourceOf(path: string, bytes: Buffer, inFolder = false): Source {
  const encoding = getBOMEncoding(bytes);
  if (!encoding) return { path, bytes, inFolder };
  if (encoding === "utf-8") return { path, bytes: bytes.subarray(3), inFolder };
  checkTextSize(path, bytes);
  return { path, bytes: Buffer.from(new TextDecoder(encoding).decode(bytes)), inFolder };
}

const manifestFiles = /\.(?:ya?ml|json)$|^Kustomization$/i;

/** Every matching file under a folder, in name order. Hidden entries, such as .git and .terraform, are not input. */
function* filesIn(folder: string, wanted: RegExp, seen: Set<string>): Generator<string> {
  const real = realpathSync(folder);
  if (seen.has(real)) return;
  seen.add(real);
  for (const name of readdirSync(folder).sort()) {
    if (name.startsWith(".") || name === "node_modules") continue;
    const path = join(folder, name);
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) yield* filesIn(path, wanted, seen);
    else if (wanted.test(name) && statSync(path).isFile()) yield path;
  }
}

// readFileSync stops at 2 GiB.
function readWhole(path: string, size: number): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  const file = openSync(path, "r");
  try {
    let filled = 0;
    for (let read = 1; read > 0 && filled < size; filled += read) {
      read = readSync(file, bytes, filled, Math.min(size - filled, 2 ** 30), null);
    }
    return bytes.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

/** Reads PATH arguments: files, pipes, `-` for standard input, and folders with all their subfolders. */
export async function readSources(paths: readonly string[], inFolders = manifestFiles): Promise<Source[]> {
  const sources: Source[] = [];
  let total = 0;
  const charge = (path: string, bytes: number): void => {
    total += bytes;
    if (total > limits.inputBytes) throw new LimitError(path, `the input is over ${megabytes(limits.inputBytes)}`);
    if (sources.length >= limits.files) throw new LimitError(path, `the input has over ${limits.files} files`);
  };
  const addFile = (path: string, inFolder: boolean): void => {
    const { size } = statSync(path);
    charge(path, size);
    sources.push(sourceOf(path, readWhole(path, size), inFolder));
  };
  const addStream = async (path: string, stream: Readable): Promise<void> => {
    const chunks: Buffer[] = [];
    for await (const chunk of stream) {
      charge(path, chunk.length);
      chunks.push(chunk);
    }
    sources.push(sourceOf(path, Buffer.concat(chunks)));
  };
  for (const path of paths) {
    try {
      const stats = path === "-" ? undefined : statSync(path);
      if (!stats) await addStream("standard input", unreadStandardInput());
      else if (stats.isFile()) addFile(path, false);
      else if (stats.isDirectory()) for (const file of filesIn(path, inFolders, new Set())) addFile(file, true);
      else await addStream(path, createReadStream(path));
    } catch (error) {
      const { errno, path: failed = path } = error as NodeJS.ErrnoException;
      if (errno === undefined) throw error;
      throw new InputError(`cannot read ${failed}: ${getSystemErrorMap().get(errno)?.[1]}`);
    }
  }
  return sources;
}

function unreadStandardInput(): Readable {
  if (process.stdin.readableEnded) throw new InputError("standard input (-) can be given only once");
  return process.stdin;
}

/** Files and passwords that a spec takes from Secrets or templates. */
import { isUtf8 } from "node:buffer";
import { withPrefix } from "../api/kubernetes-version.ts";
import type { KubeadmConfigSpec } from "../api/types.ts";
import { renderTemplate, TemplateError, UnsupportedTemplate } from "../template/index.ts";
import { toBase64 } from "./encoding.ts";
import { type File, SpecError } from "./spec.ts";

export interface SecretKey {
  name: string;
  key: string;
}

/** The Secrets, in the config's own namespace, that its files and passwords come from. */
export function secretsNeededBy({ files = [], users = [] }: KubeadmConfigSpec): SecretKey[] {
  return [...files.map((file) => file.contentFrom), ...users.map((user) => user.passwdFrom)].flatMap(
    (source) => source?.secret ?? [],
  );
}

export const usesTemplates = ({ files = [] }: KubeadmConfigSpec): boolean =>
  files.some((file) => file.contentFormat === "Template");

function withContent(file: File, content: Buffer): File {
  if (isUtf8(content) && file.encoding !== "gzip") return { ...file, content: content.toString() };
  return { ...file, content: toBase64(content), encoding: file.encoding === "gzip" ? "gzip+base64" : "base64" };
}

function rendered(file: File, controlPlaneVersion: string | undefined): File {
  const data = controlPlaneVersion ? { controlPlane: { version: withPrefix(controlPlaneVersion) } } : {};
  try {
    return { ...file, content: renderTemplate(file.content ?? "", data, { sprig: false }) };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    // The template's own message would quote the file.
    const unsupported = error instanceof UnsupportedTemplate;
    const problem = unsupported ? "uses a part of Go templates that is not supported" : "is not a valid Go template";
    throw new SpecError(
      `spec.files: the content of ${file.path} ${problem}`,
      unsupported ? "UnsupportedTemplate" : undefined,
    );
  }
}

/** The spec with every file's content and every password filled in. */
export function withSources(
  spec: KubeadmConfigSpec,
  read: (source: SecretKey) => Buffer,
  controlPlaneVersion: string | undefined,
): KubeadmConfigSpec {
  const files = spec.files?.map((file) => {
    const filled = file.contentFrom?.secret ? withContent(file, read(file.contentFrom.secret)) : file;
    return file.contentFormat === "Template" ? rendered(filled, controlPlaneVersion) : filled;
  });
  // A hash saved by `mkpasswd > file` ends in a newline, which is no part of it.
  const users = spec.users?.map((user) =>
    user.passwdFrom?.secret ? { ...user, passwd: read(user.passwdFrom.secret).toString().trim() } : user,
  );
  return { ...spec, files, users };
}

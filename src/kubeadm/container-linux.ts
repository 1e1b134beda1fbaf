/** Translates a Container Linux Config, the language of `additionalConfig`, into Ignition 2.3. */
import yaml from "js-yaml";
import { isObject, type JsonObject } from "../api/json.ts";
import { dataUrl } from "./encoding.ts";
import { SpecError } from "./spec.ts";

interface Place {
  path: string;
  strict: boolean;
}

type Rule = (value: unknown, place: Place) => unknown;

const root = "spec.ignition.containerLinuxConfig.additionalConfig";

function refuse({ path }: Place, problem: string): never {
  throw new SpecError(`${root}: ${path.slice(1) || "the document"} ${problem}`);
}

// Every scalar is loaded as text, and the field decides its type. That is how `0644` comes to be octal.
const text: Rule = (value, place) => (typeof value === "string" ? value : refuse(place, "must be text"));

function scalar(expected: string, pattern: RegExp, convert: (match: RegExpExecArray) => unknown): Rule {
  return (value, place) => convert(pattern.exec(String(value)) ?? refuse(place, `must be ${expected}`));
}

const flag = scalar("true or false", /^(?:(true|yes|on)|false|no|off)$/i, ([, yes]) => yes !== undefined);
const integer = scalar("a whole number", /^(?:0o?([0-7]+)|0x[\da-f]+|\d+)$/i, ([whole, octal]) =>
  octal ? Number.parseInt(octal, 8) : Number(whole),
);
const mebibytes = scalar("a size such as 10GiB", /^(?:0|([\d.]+)([KMGT])i?B)$/, ([, count = 0, unit = "K"]) =>
  Math.ceil(Number(count) * 1024 ** ("KMGT".indexOf(unit) - 1)),
);
const unsupported: Rule = (_value, place) =>
  refuse(place, "is not supported: write the files or units that it stands for");

function list(item: Rule): Rule {
  return (value, place) =>
    Array.isArray(value)
      ? value.map((entry, index) => item(entry, { ...place, path: `${place.path}[${index}]` }))
      : refuse(place, "must be a list");
}

/** Field names become camel case. Unknown fields are dropped, unless the config is strict. */
function fields(rules: Record<string, Rule>, finish: (result: JsonObject) => unknown = (result) => result): Rule {
  return (value, place) => {
    if (!isObject(value)) refuse(place, "must be a mapping");
    const result: JsonObject = {};
    for (const [name, field] of Object.entries(value)) {
      const at = { ...place, path: `${place.path}.${name}` };
      const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
      if (!rule && place.strict) refuse(at, "is not a known field");
      if (rule && field !== null) result[name.replace(/_(.)/g, (_, first) => first.toUpperCase())] = rule(field, at);
    }
    return finish(result);
  };
}

const partitionTypes = new Map([
  ["linux_filesystem_data", "0fc63daf-8483-4772-8e79-3d69d8477de4"],
  ["swap_partition", "0657fd6d-a4ab-43c4-84e5-0933c84b4f4f"],
  ["raid_partition", "a19d880f-05fc-4d3b-a006-743f0f84911e"],
  ["raid_containing_root", "be9067b9-ea49-4f15-b4f6-f36f8c9e1818"],
]);

const texts = list(text);
const hash = fields({ function: text, sum: text }, (parts) => `${parts.function}-${parts.sum}`);
const verification = fields({ hash: (value, place) => (isObject(value) ? hash : text)(value, place) });
const reference = fields({ source: text, verification });
const account = fields({ id: integer, name: text });
const entry = { filesystem: text, path: text, overwrite: flag, user: account, group: account };
const onRoot = (defaults: object) => (result: JsonObject) => ({ filesystem: "root", ...defaults, ...result });

const contents = fields(
  {
    inline: (value, place) => dataUrl(value instanceof Uint8Array ? value : (text(value, place) as string)),
    remote: fields({ url: text, compression: text, verification }, ({ url, ...rest }) => ({ source: url, ...rest })),
    local: unsupported,
  },
  ({ inline, remote }) => remote ?? { source: inline ?? dataUrl("") },
);

const partition = fields(
  {
    label: text,
    number: integer,
    size: mebibytes,
    start: mebibytes,
    guid: text,
    type_guid: (value, place) => partitionTypes.get(value as string) ?? text(value, place),
  },
  ({ size, start, ...rest }) => ({ ...rest, sizeMiB: size, startMiB: start }),
);

const mount = fields({
  device: text,
  format: text,
  wipe_filesystem: flag,
  label: text,
  uuid: text,
  options: texts,
  create: fields({ force: flag, options: texts }),
});

const unit = { name: text, contents: text, dropins: list(fields({ name: text, contents: text })) };
const login = {
  uid: integer,
  gecos: text,
  home_dir: text,
  no_create_home: flag,
  primary_group: text,
  groups: texts,
  no_user_group: flag,
  no_log_init: flag,
  shell: text,
  system: flag,
};

const config = fields({
  ignition: fields({
    config: fields({ append: list(reference), replace: reference }),
    timeouts: fields({ http_response_headers: integer, http_total: integer }),
    security: fields({ tls: fields({ certificate_authorities: list(reference) }) }),
  }),
  storage: fields({
    disks: list(fields({ device: text, wipe_table: flag, partitions: list(partition) })),
    raid: list(fields({ name: text, level: text, devices: texts, spares: integer, options: texts })),
    filesystems: list(fields({ name: text, path: text, mount })),
    files: list(
      fields(
        { ...entry, mode: integer, append: flag, contents },
        onRoot({ mode: 0o644, contents: { source: dataUrl("") } }),
      ),
    ),
    directories: list(fields({ ...entry, mode: integer }, onRoot({ mode: 0o755 }))),
    links: list(fields({ ...entry, target: text, hard: flag }, onRoot({}))),
  }),
  systemd: fields({ units: list(fields({ ...unit, enable: flag, enabled: flag, mask: flag })) }),
  networkd: fields({ units: list(fields(unit)) }),
  passwd: fields({
    users: list(
      fields({ ...login, name: text, password_hash: text, ssh_authorized_keys: texts, create: fields(login) }),
    ),
    groups: list(fields({ name: text, gid: integer, password_hash: text, system: flag })),
  }),
  etcd: unsupported,
  flannel: unsupported,
  docker: unsupported,
  update: unsupported,
  locksmith: unsupported,
});

export function translateContainerLinux(source: string, strict: boolean): JsonObject {
  const { types } = yaml as unknown as { types: Record<"null" | "merge" | "binary", yaml.Type> };
  const schema = yaml.FAILSAFE_SCHEMA.extend({ implicit: [types.null, types.merge], explicit: [types.binary] });
  let document: unknown;
  try {
    document = yaml.load(source, { schema }) ?? {};
  } catch (error) {
    // The parser's own message quotes the lines around the fault.
    throw new SpecError(`${root} is not valid YAML at line ${((error as yaml.YAMLException).mark?.line ?? 0) + 1}`);
  }
  return config(document, { path: "", strict }) as JsonObject;
}

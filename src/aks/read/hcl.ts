import { basename, dirname, relative, resolve } from "node:path";
import { groupBy } from "../../api/collections.ts";
import { InputError, messageOf } from "../../api/errors.ts";
import { isObject, type JsonObject } from "../../api/json.ts";
import { compareText } from "../../api/object.ts";
import { LimitError, limits, megabytes } from "../../input/limits.ts";
import type { Source } from "../../input/sources.ts";
import { type Resource, types } from "../model.ts";
import { exactly, Unknown } from "../values.ts";
import { type Bound, type Module, Scope } from "./scope.ts";
import { typeOf } from "./terraform-json.ts";

/** Terraform's own files. A folder is a module, as it is to Terraform. */

interface File {
  path: string;
  inFolder: boolean;
  content: JsonObject;
}

const mostInstances = 10_000;
/** A move from `a[0]` to `a` can be followed back for ever. */
const mostMoves = 100;

async function parsed({ path, bytes, inFolder }: Source): Promise<File> {
  if (bytes.length > limits.yamlDocumentBytes)
    throw new LimitError(path, `larger than ${megabytes(limits.yamlDocumentBytes)}`);
  try {
    const text = bytes.toString();
    const content = path.endsWith(".json") ? JSON.parse(text) : await (await import("@cdktn/hcl2json")).parse("", text);
    return { path, inFolder, content: isObject(content) ? content : {} };
  } catch (error) {
    // The rest of the parser's message may quote a secret.
    const [, line, problem] = /:(\d+),[\d,-]+: ([^;]+);/.exec(messageOf(error)) ?? [];
    throw new InputError(
      `${path}${line ? `:${line}` : ""}: not valid Terraform${problem ? ` (${problem})` : ""}; run \`terraform validate\``,
    );
  }
}

/** hcl2json puts each block in a list, and Terraform's JSON syntax need not. */
const blocksIn = (value: unknown): JsonObject[] => [value].flat().filter(isObject);
const labelled = (value: unknown): [string, unknown][] => blocksIn(value).flatMap((block) => Object.entries(block));

const isOverride = ({ path }: File): boolean => /(^|_)override\.t/.test(basename(path));
const isValues = ({ path }: File): boolean => /\.tfvars(\.json)?$/.test(path);

function moduleOf(files: File[]): Module {
  const module: Module = {
    variables: new Map(),
    locals: new Map(),
    blocks: new Map(),
    outputs: new Map(),
    calls: new Map(),
    moves: [],
  };
  for (const file of files.toSorted((a, b) => Number(isOverride(a)) - Number(isOverride(b)))) {
    const { content, path } = file;
    const add = (address: string, bodies: unknown): void => {
      for (const body of blocksIn(bodies)) {
        const first = module.blocks.get(address);
        if (first && !isOverride(file))
          throw new InputError(`${address} is defined twice, in ${first.file} and ${path}`);
        module.blocks.set(address, { body: { ...first?.body, ...body }, file: path });
      }
    };
    for (const [name, body] of labelled(content.variable))
      module.variables.set(name, { ...module.variables.get(name), ...blocksIn(body)[0] });
    for (const [name, value] of labelled(content.locals)) module.locals.set(name, value);
    for (const [name, body] of labelled(content.output)) module.outputs.set(name, blocksIn(body)[0]?.value);
    for (const [name, bodies] of labelled(content.module)) add(`module.${name}`, bodies);
    for (const [prefix, section] of [
      ["", content.resource],
      ["data.", content.data],
    ])
      for (const [type, named] of labelled(section))
        for (const [name, bodies] of labelled(named)) add(`${prefix}${type}.${name}`, bodies);
    module.moves.push(...blocksIn(content.moved).map(({ from, to }) => ({ from: bare(from), to: bare(to) })));
  }
  return module;
}

const bare = (reference: unknown): string => String(reference).replace(/^\$\{|\}$/g, "");

/** In Terraform's order: terraform.tfvars, then *.auto.tfvars, then files that are named, as by -var-file. */
function inputsOf(own: File[], named: File[]): Map<string, unknown> {
  const like = (pattern: RegExp): File[] =>
    own.filter(({ path }) => pattern.test(basename(path))).sort((a, b) => compareText(a.path, b.path));
  const automatic = [...like(/^terraform\.tfvars/), ...like(/\.auto\.tfvars/)];
  const inputs = new Map([...automatic, ...named].flatMap(({ content }) => Object.entries(content)));
  for (const { path, content } of named.length > 0 ? [] : own.filter((file) => !automatic.includes(file))) {
    for (const [name, value] of Object.entries(content)) {
      const reason = `is var.${name}, which ${path} sets; name that file too if you pass it to Terraform with -var-file`;
      inputs.set(name, new Unknown(reason, exactly([inputs.get(name), value])));
    }
  }
  return inputs;
}

function instancesOf(scope: Scope, body: JsonObject, where: string): [suffix: string, Bound][] | Unknown {
  if (body.for_each !== undefined) {
    const items = scope.each(body.for_each);
    if (items instanceof Unknown) return new Unknown(`its for_each ${items.reason}`, items.fingerprint);
    return items.map((each) => [`[${JSON.stringify(each.key)}]`, { each }]);
  }
  if (body.count === undefined) return [["", {}]];
  const count = scope.evaluate(body.count);
  if (typeof count === "object")
    return new Unknown(
      `its count ${count instanceof Unknown ? count.reason : "is not a plain number"}`,
      exactly(count),
    );
  if (Number(count) > mostInstances) throw new LimitError(where, `count is over ${mostInstances}`);
  return Array.from({ length: Number(count) }, (_, index) => [`[${index}]`, { count: { index } }]);
}

class Configuration {
  readonly resources: Resource[] = [];
  readonly #modules: Map<string, Module>;
  readonly #moves: Module["moves"] = [];

  constructor(modules: Map<string, Module>) {
    this.#modules = modules;
  }

  /** `callers` are the folders that lead here, the module's own last. */
  add(callers: string[], inputs: Map<string, unknown>, prefix: string): void {
    const folder = callers.at(-1) ?? "";
    const module = this.#modules.get(folder) as Module;
    const scope = new Scope(module, inputs, prefix);
    this.#moves.push(...module.moves.map(({ from, to }) => ({ from: prefix + from, to: prefix + to })));
    for (const [local, { body, file }] of module.blocks) {
      const isData = local.startsWith("data.");
      const isCall = local.startsWith("module.");
      const type = typeOf(local.split(".").at(-2), body);
      if (!type && !isCall) continue;
      const { lifecycle, count: _count, for_each: _each, depends_on: _depends, ...attributes } = body;
      const common = { file, format: "hcl", isData } as const;
      const called = isCall ? calledBy(folder, body) : undefined;
      const instances = instancesOf(scope, body, `${file}: ${local}`);
      const isAbsent = isCall && (!called || !this.#modules.has(called) || callers.includes(called));
      if (instances instanceof Unknown || isAbsent) {
        const why =
          instances instanceof Unknown ? instances : new Unknown("its source is not among the files", called ?? "");
        const inner = new Configuration(this.#modules);
        const each = scope.evaluate(attributes, { each: why, count: why }) as JsonObject;
        if (called && !isAbsent) inner.add([...callers, called], new Map(Object.entries(each)), "");
        const holdsPools = isAbsent ? /aks|kubernetes|k8s|cluster|pool/i.test(local + body.source) : true;
        const matters = isCall
          ? isAbsent || inner.resources.some((one) => one.type !== types.subnet)
          : type !== types.subnet;
        const content = [scope.evaluate(body, { each: why, count: why }), inner.resources.map((one) => one.values)];
        if (matters)
          this.resources.push({
            ...common,
            type: types.unread,
            address: prefix + local,
            values: { why, content: exactly(content), holdsPools, isLocal: isAbsent && !!called },
          });
        continue;
      }
      for (const [suffix, bound] of instances) {
        const address = prefix + local + suffix;
        const values = scope.evaluate(attributes, bound) as JsonObject;
        if (called) this.add([...callers, called], new Map(Object.entries(values)), `${address}.`);
        else if (type) {
          const formerly = formerAddresses(address, this.#moves);
          const triggers = triggersOf(lifecycle, scope, bound);
          this.resources.push({
            ...common,
            type,
            address,
            values: { ...values, ...triggers },
            formerly,
            ...lifecycleOf(lifecycle),
          });
        }
        if (this.resources.length > mostInstances) throw new LimitError(file, `over ${mostInstances} resources`);
      }
    }
  }
}

/** Follows `moved` blocks back, one after another. A block moves a resource, an instance, or all of a module. */
function formerAddresses(address: string, moves: Module["moves"]): string[] {
  const addresses = new Set([address]);
  for (const later of addresses) {
    for (const { from, to } of addresses.size < mostMoves ? moves : []) {
      const rest = later.slice(to.length);
      if (later.startsWith(to) && /^(?:$|[.[])/.test(rest)) addresses.add(from + rest);
    }
  }
  return [...addresses];
}

/** As an attribute, so that a change to any resource that it names is noticed. */
function triggersOf(lifecycle: unknown, scope: Scope, bound: Bound): JsonObject {
  const triggers = [blocksIn(lifecycle)[0]?.replace_triggered_by ?? []].flat();
  const resources = triggers.map((trigger) => `\${${bare(trigger).replace(/\.id$/, "")}}`);
  return resources.length > 0 ? { replace_triggered_by: scope.evaluate(resources, bound) } : {};
}

function lifecycleOf(lifecycle: unknown): Partial<Resource> {
  const { ignore_changes: ignored = [], create_before_destroy, prevent_destroy } = blocksIn(lifecycle)[0] ?? {};
  return {
    ignored: [ignored].flat().map((path) => bare(path).replace(/\[0\]|\.0\b/g, "")),
    createsFirst: create_before_destroy === true,
    protected: prevent_destroy === true,
  };
}

const calledBy = (folder: string, { source }: JsonObject): string | undefined =>
  /^\.\.?[/\\]/.test(String(source)) ? resolve(folder, String(source)) : undefined;

export async function hclResources(sources: Source[]): Promise<Resource[]> {
  const files: File[] = [];
  for (const source of sources) files.push(await parsed(source));
  const folderOf = ({ path }: File): string => resolve(dirname(path));
  const code = groupBy(
    files.filter((file) => !isValues(file)),
    folderOf,
  );
  const modules = new Map([...code].map(([folder, own]) => [folder, moduleOf(own)]));
  const called = new Set<Module>();
  for (const [folder, { blocks, calls }] of modules) {
    for (const [address, { body }] of blocks) {
      const module = address.startsWith("module.") && modules.get(calledBy(folder, body) ?? "");
      if (!module) continue;
      calls.set(address, module);
      called.add(module);
    }
  }
  const roots = [...modules].flatMap(([folder, module]) => (called.has(module) ? [] : folder));
  const top = roots.reduce((common, root) => {
    let folder = common;
    while (relative(folder, root).startsWith("..")) folder = dirname(folder);
    return folder;
  }, roots[0] ?? "");
  const named = files.filter((file) => isValues(file) && !file.inFolder);
  const configuration = new Configuration(modules);
  for (const root of roots) {
    // Values for each environment are often kept in a subfolder.
    const isOwn = (file: File): boolean =>
      folderOf(file) === root ||
      (folderOf(file).startsWith(root) &&
        !modules.has(folderOf(file)) &&
        !/terraform\.tfvars|\.auto\./.test(file.path));
    const own = files.filter((file) => isValues(file) && file.inFolder && isOwn(file));
    configuration.add([root], inputsOf(own, named), root === top ? "" : `${relative(top, root)}:`);
  }
  return configuration.resources;
}

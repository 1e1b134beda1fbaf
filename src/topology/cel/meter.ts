/** The library has no cost limit, so a rule is rewritten into one that pays as it goes, through `environment.ts`. */
import type { ASTNode } from "@marcbachmann/cel-js";

const loops = ["all", "exists", "exists_one", "map", "filter"];

/** These take expressions, which must stay as the library expects them. */
const macros = ["has", "bind", "or", "orValue"];

/** The library's own `matches` takes JavaScript's patterns, which differ and can backtrack for ever. */
const substitutes = new Map([
  ["matches", "matchesAsGo"],
  ["join", "paidJoin"],
]);

/** These pass over an error, which takes far longer to make than a value does. */
const forgiving = ["||", "&&", "all", "exists"];
const stepsOf = (operation: string): number => (forgiving.includes(operation) ? 12 : 1);

export interface Metered {
  text: string;
  /** What one evaluation costs, apart from its loops and the sizes of its operands. */
  steps: number;
  readsOld: boolean;
}

export function metered(root: ASTNode): Metered {
  let steps = 0;
  let readsOld = false;
  const paid = (node: ASTNode): string => `paid(${print(node)})`;

  function call(name: string, receiver: ASTNode | undefined, args: ASTNode[]): string {
    if (receiver && loops.includes(name)) {
      const range = print(receiver);
      const before = steps;
      const body = args.map(print).join(", ");
      return `paidLoop(${range}, ${steps - before + stepsOf(name)}).${name}(${body})`;
    }
    // A time zone is looked up afresh for each call.
    if (name.startsWith("get") && args.length > 0) steps += 1000;
    if (name === "size") return `size(paidLength(${[receiver ?? [], args].flat().map(print).join(", ")}))`;
    const operand = macros.includes(name) ? print : paid;
    const list = args.map(operand).join(", ");
    if (name === "duration") return `duration(checkedDuration(${list}))`;
    return `${receiver ? `${operand(receiver)}.` : ""}${substitutes.get(name) ?? name}(${list})`;
  }

  function print(node: ASTNode): string {
    steps += stepsOf(node.op);
    switch (node.op) {
      case "value":
        return node.input.slice(node.start, node.end);
      case "id":
        readsOld ||= node.args === "oldSelf";
        return node.args;
      case ".":
      case ".?":
        return `${print(node.args[0])}${node.op}${node.args[1]}`;
      case "[]":
      case "[?]":
        return `${print(node.args[0])}${node.op.slice(0, -1)}${print(node.args[1])}]`;
      case "call":
        return call(node.args[0], undefined, node.args[1]);
      case "rcall":
        return call(...node.args);
      case "list":
        return `[${node.args.map(print).join(", ")}]`;
      case "map":
        return `{${node.args.map((entry) => entry.map(print).join(": ")).join(", ")}}`;
      case "?:":
        return `(${print(node.args[0])} ? ${print(node.args[1])} : ${print(node.args[2])})`;
      case "!_":
      case "-_":
        return `(${node.op[0]}${print(node.args)})`;
      case "||":
      case "&&":
        return `(${node.args.map(print).join(` ${node.op} `)})`;
      default:
        return `(${node.args.map(paid).join(` ${node.op} `)})`;
    }
  }

  return { text: print(root), steps, readsOld };
}

import { type System, systems } from "./systems.ts";

/** Each figure, the workload that it comes from, and the ratio that we aim for. */
export const measures = {
  replace: { workload: "replace", field: "seconds", unit: "s", goal: 5 },
  inPlace: { workload: "inPlace", field: "seconds", unit: "s", goal: 5 },
  drain: { workload: "drain", field: "seconds", unit: "s", goal: 2 },
  fleet: { workload: "fleet", field: "seconds", unit: "s", goal: 3 },
  writes: { workload: "replace", field: "writes", unit: "a machine", goal: 3 },
  cpu: { workload: "fleet", field: "cpu", unit: "s", goal: 2 },
  memory: { workload: "fleet", field: "memory", unit: "MiB", goal: 1 },
};

const names = Object.keys(systems) as System[];

function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function rowsOf(chosen: string[], results: any[]) {
  return chosen.map((name) => {
    const { workload, field, unit, goal } = measures[name];
    const runsOf = (system: System): number[] =>
      results.filter((one) => one.workload === workload && one.system === system).map((one) => one[field]);
    const ratioOf = (system: System) =>
      Number((median(runsOf(system)) / median(runsOf("rollwright"))).toFixed(2)) || undefined;
    const ratios = { upstream: ratioOf("upstream"), lifted: ratioOf("lifted") };
    return { name, unit, goal, runs: names.map(runsOf), ratios };
  });
}

/** In Markdown. */
export function tableOf(rows: ReturnType<typeof rowsOf>) {
  const head = ["Measure", "Upstream", "Limits lifted", "Rollwright", "Ratio", "Goal", "Ratio, lifted", "Runs"];
  const figure = (values: number[]) => (values.length > 0 ? median(values).toFixed(1) : "");
  const times = (ratio?: number) => (ratio ? `${ratio.toFixed(1)}x` : "");
  const body = rows.map(({ name, unit, goal, runs, ratios }) => [
    `${name} (${unit})`,
    ...runs.map(figure),
    times(ratios.upstream),
    `${goal}x${ratios.upstream && ratios.upstream < goal ? ", missed" : ""}`,
    times(ratios.lifted),
    runs.map(({ length }) => length).join(", "),
  ]);
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((cells) => cells[column].length)));
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}

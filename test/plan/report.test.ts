import { expect, test } from "vitest";
import { reports } from "../../src/plan/report/index.ts";
import { markdownText } from "../../src/plan/report/markdown-parts.ts";
import { fleetPlan, hostilePlan, hugePlan, planOf, poolPlan } from "./sample-plans.ts";

const blocker = {
  severity: "blocker",
  code: "Stuck",
  message: "db-0 cannot leave.",
  fix: "Lower minAvailable.",
  objects: ["Pod/shop/db-0"],
};

test("text reads from the verdict down to the assumptions", () => {
  const pools = [poolPlan("web"), poolPlan("idle", { outcome: "unchanged", created: 0, deleted: 0 })];
  expect(reports.text(planOf(pools))).toMatchInlineSnapshot(`
    "Completes in about 13m 30s: 3 machines replaced.
    Changes 1 of 2 pools. Fleet peak: 2 extra machines, 0 unavailable.

    MachineDeployment default/web: 3 machines replaced
      Cause     spec.template.spec.version: v1.33.4 → v1.34.1
      Budget    replicas 3, maxSurge 1, maxUnavailable 0
      Machines  peak 4, lowest availability 3
      Time      about 13m 30s
      Timeline  Time           Machines  Available  Events
                0s             4         3          1 created
                3m – 4m 30s    4         3          1 created, 1 deleted
                7m 30s – 9m    4         3          1 created, 1 deleted
                12m – 13m 30s  4         3          1 deleted

    1 pool unchanged: MachineDeployment default/idle.

    Engine: rollwright. Times are estimates, from --assume provision=3m,delete=1m,inPlace=1m30s,podStart=10s,podStop=5s.
    "
  `);
});

test("a blocker comes before the pools, and a blocked pool has no finishing time", () => {
  const plan = planOf([poolPlan("db", { outcome: "blocked", created: 1, deleted: 0 })], {
    outcome: "blocked",
    findings: [blocker],
  });
  expect(reports.text(plan)).toMatch(/^Blocked.*db-0 cannot leave.*Pod\/shop\/db-0.*Lower minAvailable.*stuck after/s);
  expect(reports.markdown(plan)).toMatch(/^### Blocked.*db-0 cannot leave.*never ends/s);
});

test("5,000 machines take no more lines than three", () => {
  expect(reports.text(hugePlan).split("\n").length).toBeLessThan(22);
  expect(reports.text(hugePlan)).toContain("5,000 machines replaced");
});

test("1,000 clusters read as their two groups", () => {
  for (const text of [reports.text(fleetPlan), reports.markdown(fleetPlan)]) {
    expect(text.match(/\d+ alike clusters/g)).toEqual(["900 alike clusters", "100 alike clusters"]);
    expect(text).toMatch(/Fleet peak: 1,000 extra machines.*2 to 6 machines replaced.*variable image.*patch gpu/s);
    expect(text.length).toBeLessThan(5000);
  }
});

test("Markdown fits a comment, and keeps the blockers and the assumptions", () => {
  const pools = Array.from({ length: 300 }, (_, index) => poolPlan(`pool-${index}`));
  const markdown = reports.markdown(planOf(pools, { outcome: "blocked", findings: Array(1000).fill(blocker) }));
  expect(markdown.length).toBeLessThan(65_536);
  expect(markdown).toMatch(/db-0 cannot leave.*990 more Stuck findings.*Cut short.*Times are estimates/s);
  expect(markdown.split("<details>")).toHaveLength(markdown.split("</details>").length);
});

test.each(["text", "json", "markdown", "html"])("hostile names cannot steer a terminal through %s", (format) => {
  const output = reports[format](hostilePlan);
  expect(output.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  expect(output).not.toMatch(/^# h/m);
});

test("JSON keeps hostile names exactly", () => expect(JSON.parse(reports.json(hostilePlan))).toEqual(hostilePlan));

test("hostile names make no markup, link or mention in Markdown", () => {
  const markdown = reports.markdown(hostilePlan).replace(/<\/?(details|summary)>/g, "");
  expect(markdown).not.toMatch(/<|@team|#1|https:\/\/|[^\\]\]\(/);
  expect(markdownText("a|b *c* `kubectl get pods` `<i>`")).toBe("a\\|b \\*c\\* `kubectl get pods` \\`&lt;i&gt;\\`");
});

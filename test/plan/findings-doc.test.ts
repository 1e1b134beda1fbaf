import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const textsIn = (folder, ending) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(ending))
    .map((name) => readFileSync(`${folder}/${name}`, "utf8"));

test("the manual explains every finding code", () => {
  const codes = new Set(
    textsIn("src", ".ts").flatMap((text) => [...text.matchAll(/\bcode: "([A-Z]\w+)"/g)].map((match) => match[1])),
  );
  const manual = textsIn("docs", ".md").join("\n");
  expect(codes.size).toBeGreaterThan(30);
  expect([...codes].filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});

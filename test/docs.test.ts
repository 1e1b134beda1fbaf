import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const filesIn = (folder, ending) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const read = (path) => readFileSync(path, "utf8");
const captured = (text, pattern): string[] => [...text.matchAll(pattern)].map((match) => match[1]);

const manual = filesIn("docs", ".md");
const proseOf = (page) => read(page).replace(/^```.*?^```/gms, "");

/** As GitHub makes them. */
const anchorsOf = (page) =>
  captured(proseOf(page), /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );

const linksIn = (page) =>
  captured(proseOf(page), /\]\((?!\w+:)([^)\s]+)\)/g).map((link) => {
    const [path, anchor] = link.split("#");
    return { page, link, file: path ? join(dirname(page), path) : page, anchor };
  });

test("every relative link and anchor resolves", () => {
  const links = ["README.md", "CHANGELOG.md", "examples/README.md", ...manual].flatMap(linksIn);
  const broken = links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)));
  expect(links.length).toBeGreaterThan(100);
  expect(broken.map(({ page, link }) => `${page}: ${link}`)).toEqual([]);
});

test("the README links to every page of the manual", () => {
  expect(linksIn("README.md").map(({ file }) => file)).toEqual(expect.arrayContaining(manual));
});

test("the manual explains every finding code", () => {
  const codes = new Set(filesIn("src", ".ts").flatMap((file) => captured(read(file), /\bcode: "([A-Z]\w+)"/g)));
  const text = manual.map(read).join("\n");
  expect(codes.size).toBeGreaterThan(30);
  expect([...codes].filter((code) => !text.includes(`\`${code}\``))).toEqual([]);
});

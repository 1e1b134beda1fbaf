/** sprig's version constraints. They differ from npm's in prereleases, partial versions and `!=`. */
import compare from "semver/functions/compare.js";
import { TemplateError } from "./errors.ts";

const identifiers = "[0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*";
const versionOf = (part: string): string =>
  `v?(${part})(?:\\.(${part}))?(?:\\.(${part}))?(?:-(${identifiers}))?(?:\\+(${identifiers}))?`;
const exact = new RegExp(`^${versionOf("\\d{1,15}")}$`);
const partial = versionOf("\\d{1,15}|[xX*]");
const term = new RegExp(`\\s*(!=|>=|=>|<=|=<|~>|[=><~^]|)\\s*${partial}(?:\\s*$|\\s*,(?!\\s*$)|\\s+)`, "y");
const hyphenRange = new RegExp(`(?<low>${partial})\\s+-\\s+(?<high>${partial})`, "g");
const maxLength = 250;

interface Version {
  major: bigint;
  minor: bigint;
  patch: bigint;
  prerelease: string;
}

function parseVersion(text: string): Version {
  const [, major, minor = 0, patch = 0, prerelease = ""] = exact.exec(text) ?? [];
  if (!major || text.length > maxLength || /(^|\.)0\d+(\.|$)/.test(prerelease)) throw new TemplateError("bad version");
  return { major: BigInt(major), minor: BigInt(minor), patch: BigInt(patch), prerelease };
}

const canonical = (v: Version): string => `${v.major}.${v.minor}.${v.patch}${v.prerelease && `-${v.prerelease}`}`;

interface Term {
  operator: string;
  bound: Version;
  /** How many numbers were written before a wildcard or the end. */
  given: number;
}

function termsOf(text: string): Term[] {
  const terms: Term[] = [];
  term.lastIndex = 0;
  do {
    const [matched, operator = "", major, minor, patch, prerelease] = term.exec(text) ?? [];
    if (!matched) throw new TemplateError("bad version constraint");
    const given = [major, minor, patch, undefined].findIndex((part) => !/^\d/.test(part ?? ""));
    const numbers = [major, minor, patch].slice(0, given).join(".") || "0";
    terms.push({ operator, given, bound: parseVersion(prerelease ? `${numbers}-${prerelease}` : numbers) });
  } while (term.lastIndex < text.length);
  return terms;
}

function holds({ operator, bound, given }: Term, version: Version): boolean {
  const order = compare(canonical(version), canonical(bound));
  const shares = (count: number): boolean =>
    (["major", "minor", "patch"] as const).slice(0, count).every((part) => version[part] === bound[part]);
  const tilde = order >= 0 && (given === 0 || shares(Math.min(given, 2)));
  switch (operator) {
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case ">":
      if (given === 2 && shares(1)) return version.minor > bound.minor;
      return order > 0 && !(given === 1 && shares(1));
    case "<=":
    case "=<":
      return order <= 0 || (given < 3 && shares(given || 2));
    case "!=":
      if (given === 2 && shares(2)) return version.prerelease !== bound.prerelease;
      return given === 1 ? !shares(1) : order !== 0;
    case "~":
    case "~>":
      return tilde || (order >= 0 && given === 3 && bound.major + bound.minor + bound.patch === 0n);
    case "^":
      return order >= 0 && shares(bound.major > 0 || given === 1 ? 1 : bound.minor > 0 || given === 2 ? 2 : 3);
    default:
      return given === 3 ? order === 0 : tilde;
  }
}

export function satisfies(constraint: string, text: string): boolean {
  if (constraint.length > maxLength) throw new TemplateError("bad version constraint");
  const alternatives = constraint.replace(hyphenRange, ">= $<low>, <= $<high>").split("||").map(termsOf);
  const version = parseVersion(text);
  // A prerelease satisfies only an alternative that names one.
  const admits = (terms: Term[]): boolean => !version.prerelease || terms.some(({ bound }) => bound.prerelease);
  return alternatives.some((terms) => admits(terms) && terms.every((each) => holds(each, version)));
}

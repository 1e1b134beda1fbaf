import { InvalidArgumentError, Option } from "commander";

/** Collects the values of an option that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const outputOption = (formats: string[]): Option =>
  new Option("-o, --output <format>", "the report's format").choices(formats).default("text");

export const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

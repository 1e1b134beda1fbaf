import { Option } from "commander";

/** Collects the values of an option that may be given more than once. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const outputOption = (formats: string[]): Option =>
  new Option("-o, --output <format>", "the report's format").choices(formats).default("text");

import { type Logger, pino } from "pino";

export type Log = Logger;

export const logLevels = ["debug", "info", "warn", "error"];

/** One JSON line for each entry, on standard error. Log names and messages, never objects: those hold secrets. */
export const createLogger = (level = "info"): Log =>
  pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    process.stderr,
  );

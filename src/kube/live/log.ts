import { type DestinationStream, type Logger, pino } from "pino";

export type Log = Logger;

export const logLevels = ["debug", "info", "warn", "error"];

/** One JSON line for each entry, by default on standard error. Log names and messages, never objects: those hold secrets. */
export const createLogger = (level = "info", destination: DestinationStream = process.stderr): Log =>
  pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination,
  );

import { pino } from "pino";
import type { LiveSettings } from "../config/live-settings.ts";
import type { Logger } from "../core/logger.ts";

/** JSON lines on stderr, with every configured secret blanked out. */
export function createLogger(settings: LiveSettings): Logger {
  const logger = pino(
    {
      level: settings.current.log_level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => void process.stderr.write(settings.redact(line)) },
  );
  settings.onChange(({ log_level }) => {
    logger.level = log_level;
  });
  return logger;
}

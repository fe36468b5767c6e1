import { Cron, CronPattern } from "croner";
import { DAY_MS } from "../text/time.ts";
import { offsetAt } from "./zone.ts";

const FIELDS = ["minute", "hour", "day of the month", "month", "day of the week"];
const NICKNAME = /^@(hourly|daily|midnight|weekly|monthly|yearly|annually)$/i;
/** Of croner's additions to a crontab's fields, only `L` passes: the others could not be put in words for an approver. */
const PLAIN_FIELD = /^([\d*,/-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)+$/i;

// In UTC, which has no daylight saving, croner serves as a plain calendar. `nextTick` maps its times onto a zone's.
const calendarOf = (cron: string) => new Cron(cron.trim(), { utcOffset: 0, mode: "5-part" });

/** What is wrong with a cron expression, as the rest of a sentence about it. */
export function cronFault(cron: string): string | undefined {
  const fields = cron.trim().split(/\s+/);
  if (!NICKNAME.test(cron.trim())) {
    if (fields.length !== FIELDS.length)
      return `must have five fields (${FIELDS.join(", ")}), such as "0 8 * * *" for 08:00 every day. It has ${fields.length}.`;
    for (const [place, field] of fields.entries()) {
      const why = fieldFault(field, place);
      if (why) return `has ${JSON.stringify(field)} as its ${FIELDS[place]}, ${why}.`;
    }
  }
  return calendarOf(cron).nextRun(new Date(0)) ? undefined : "names a day that no year has, so it would never run.";
}

function fieldFault(field: string, place: number): string | undefined {
  const range = ["0-59", "0-23", "1-31 or L", "1-12 or JAN-DEC", "0-7 or SUN-SAT"][place];
  const fault = `which takes ${range}, as *, a list (1,5), a rising range (1-5) or a step (*/2 or 1-5/2)`;
  if (!PLAIN_FIELD.test(field) && !(place === 2 && /^L$/i.test(field))) return fault;
  try {
    calendarOf(FIELDS.map((_, other) => (other === place ? field : "*")).join(" "));
    return undefined;
  } catch {
    return fault;
  }
}

/** What a valid expression picks. Where it limits both `days` and `weekdays`, either will do, as in a crontab. */
export function fieldsOf(cron: string) {
  const pattern = new CronPattern(cron.trim(), undefined, { mode: "5-part" });
  const picked = (flags: readonly number[], first: number) => flags.flatMap((flag, at) => (flag ? at + first : []));
  return {
    minutes: picked(pattern.minute, 0),
    hours: picked(pattern.hour, 0),
    days: pattern.starDOM ? undefined : pattern.lastDayOfMonth ? ("last" as const) : picked(pattern.day, 1),
    months: picked(pattern.month, 0),
    weekdays: pattern.starDOW ? undefined : picked(pattern.dayOfWeek, 0),
  };
}

/** The ticks of a day on which it runs, in minutes since midnight. */
export function timesOfDay(cron: string): number[] {
  const { minutes, hours } = fieldsOf(cron);
  return hours.flatMap((hour) => minutes.map((minute) => hour * 60 + minute));
}

/** The least time between two ticks, taking it to run on the next day too. */
export function shortestGapMs(cron: string): number {
  const times = timesOfDay(cron);
  return 60_000 * Math.min(...times.map((time, at) => (times[at + 1] ?? (times[0] ?? 0) + 24 * 60) - time));
}

/**
 * The first tick after a moment. A time that the clocks skip runs that much later, and one that they repeat runs the
 * first time. An expression for every hour follows real time, so it neither pauses for an hour nor ticks twice at once.
 */
export function nextTick(cron: string, zone: string, after: number): number {
  const calendar = calendarOf(cron);
  const isHourly = fieldsOf(cron).hours.length === 24;
  // No zone changes its clocks twice in two days, so these two are all the offsets that matter near a time.
  const offsetsNear = (time: number) => [offsetAt(zone, time - DAY_MS), offsetAt(zone, time + DAY_MS)] as const;
  let first = Infinity;
  for (let wall = after + Math.min(...offsetsNear(after)); ; ) {
    const next = calendar.nextRun(new Date(wall));
    if (!next) return first;
    wall = next.getTime();
    const offsets = offsetsNear(wall);
    if (wall - Math.max(...offsets) >= first) return first;
    const moments = offsets.filter((offset) => offsetAt(zone, wall - offset) === offset).map((offset) => wall - offset);
    const ticks = isHourly ? moments : [moments[0] ?? wall - offsets[0]];
    first = Math.min(first, ...ticks.filter((tick) => tick > after));
  }
}

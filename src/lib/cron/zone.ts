import { LRUCache } from "lru-cache";

const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 100,
  memoMethod: (timeZone) => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }),
});

/** Only names such as Europe/Lisbon, and UTC. Node would take BST for Dhaka, and IST for India, without a word. */
export function isTimeZone(name: string): boolean {
  if (!/^([a-z_]+(\/[\w+-]+){1,2}|UTC|GMT)$/i.test(name)) return false;
  try {
    return Boolean(formats.memo(name));
  } catch {
    return false;
  }
}

/** How far the zone's clocks are ahead of UTC at this moment, in milliseconds. */
export function offsetAt(zone: string, time: number): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+\u2212-])(\d+):(\d+)/.exec(formats.memo(zone).format(time)) ?? [];
  return (sign === "+" ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
export const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);

/** Such as "Friday 1 January 2027, 08:00". */
export function localTime(zone: string, time: number): string {
  const wall = new Date(time + offsetAt(zone, time));
  const day = `${WEEKDAYS[wall.getUTCDay()]} ${wall.getUTCDate()} ${MONTHS[wall.getUTCMonth()]} ${wall.getUTCFullYear()}`;
  return `${day}, ${wall.toISOString().slice(11, 16)}`;
}

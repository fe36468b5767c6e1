import { describe, expect, test } from "vitest";
import { cronFault, fieldsOf, nextTick, shortestGapMs } from "../../src/lib/cron/cron.ts";
import { cronInWords } from "../../src/lib/cron/in-words.ts";
import { isTimeZone, localTime } from "../../src/lib/cron/zone.ts";

function ticks(cron, zone, from, count) {
  let time = Date.parse(from);
  return Array.from({ length: count }, () => new Date((time = nextTick(cron, zone, time))).toISOString().slice(5, 16));
}

// In 2030 New York skips 02:00-03:00 on 10 March and repeats 01:00-02:00 on 3 November.
describe("when the clocks change", () => {
  test("08:00 stays 08:00", () => {
    expect(ticks("0 8 * * *", "America/New_York", "2030-03-09T00:00Z", 2)).toEqual(["03-09T13:00", "03-10T12:00"]);
    expect(ticks("0 8 * * *", "Europe/Lisbon", "2030-10-26T00:00Z", 2)).toEqual(["10-26T07:00", "10-27T08:00"]);
  });

  test("a time that is skipped runs once, that much later", () => {
    const days = ["03-09T07:30", "03-10T07:30", "03-11T06:30"];
    expect(ticks("30 2 * * *", "America/New_York", "2030-03-09T00:00Z", 3)).toEqual(days);
    expect(ticks("30 2 * * *", "America/New_York", "2030-03-10T07:10Z", 1)).toEqual(["03-10T07:30"]);
    expect(ticks("30 2,3 * * *", "America/New_York", "2030-03-10T00:00Z", 2)).toEqual(["03-10T07:30", "03-11T06:30"]);
  });

  test("a time that comes twice runs once, also for a gateway that starts between the two", () => {
    expect(ticks("30 1 * * *", "America/New_York", "2030-11-03T00:00Z", 2)).toEqual(["11-03T05:30", "11-04T06:30"]);
    expect(ticks("30 1 * * *", "America/New_York", "2030-11-03T06:10Z", 1)).toEqual(["11-04T06:30"]);
  });

  test("what runs all day keeps its pace through both changes", () => {
    const halfHours = (day, hour) =>
      [0, 1, 2].flatMap((more) => ["00", "30"].map((at) => `${day}T0${hour + more}:${at}`));
    expect(ticks("*/30 * * * *", "America/New_York", "2030-03-10T05:45Z", 6)).toEqual(halfHours("03-10", 6));
    expect(ticks("*/30 * * * *", "America/New_York", "2030-11-03T04:45Z", 6)).toEqual(halfHours("11-03", 5));
  });

  // Half an hour at a time, at midnight, and south of the equator.
  test.each([
    ["Australia/Lord_Howe", "15 2 * * *", "2030-04-05", "2030-10-04"],
    ["Australia/Lord_Howe", "45 1 * * *", "2030-04-05", "2030-10-04"],
    ["America/Havana", "0 0 * * *", "2030-03-08", "2030-11-01"],
    ["Europe/Lisbon", "30 1 * * *", "2030-03-29", "2030-10-25"],
  ])("%s has one tick of %s on each of its days", (timeZone, cron, ...starts) => {
    for (const start of starts) {
      const days = ticks(cron, timeZone, `${start}T00:00Z`, 5).map((tick) =>
        Date.parse(new Date(`2030-${tick}Z`).toLocaleDateString("sv", { timeZone })),
      );
      expect(days.slice(1).map((day, at) => day - days[at])).toEqual(Array(4).fill(86_400_000));
    }
  });
});

test("days are those of the zone, and the 29th of February waits for its year", () => {
  expect(ticks("0 8 * * MON", "Pacific/Auckland", "2030-01-01T00:00Z", 1)).toEqual(["01-06T19:00"]);
  expect(ticks("0 8 L * *", "Asia/Kathmandu", "2030-02-01T00:00Z", 1)).toEqual(["02-28T02:15"]);
  expect(localTime("UTC", nextTick("0 0 29 2 *", "UTC", Date.UTC(2030, 0)))).toBe("Sunday 29 February 2032, 00:00");
});

test.each([
  ["0 8 * * *", "At 08:00, every day"],
  [" 30\t7,19 * * mon-fri ", "At 07:30 and 19:30, on Monday to Friday"],
  ["0 10 * * 6,7", "At 10:00, on Sunday and Saturday"],
  ["* * * * *", "Every minute, every day"],
  ["*/15 9-17 * * *", "Every 15 minutes from 09:00 to 17:45, every day"],
  ["0 */2 * * *", "Every 2 hours, every day"],
  ["*/45 * * * *", "At minute 0 and 45 of every hour, every day"],
  ["0 9 1,15 1-3,12 *", "At 09:00, on day 1 and 15 of the month, in January to March and December"],
  ["0 9 13 * 5", "At 09:00, on day 13 of the month and also on Friday"],
  ["0 9 1-31 * 5", "At 09:00, every day"],
  ["0 9 L * *", "At 09:00, on the last day of the month"],
  ["@weekly", "At 00:00, on Sunday"],
])("%j reads as %j, and runs on just those days", (cron, words) => {
  expect(cronFault(cron)).toBeUndefined();
  expect(cronInWords(cron)).toBe(words);
  const { days, weekdays, months } = fieldsOf(cron);
  for (let day = Date.UTC(2030, 0, 1); day < Date.UTC(2030, 4, 1); day += 86_400_000) {
    const [date, next] = [new Date(day), new Date(day + 86_400_000)];
    const isDay = days === "last" ? next.getUTCDate() === 1 : days?.includes(date.getUTCDate());
    const isSaid =
      months.includes(date.getUTCMonth()) && (isDay || weekdays?.includes(date.getUTCDay()) || (!days && !weekdays));
    expect(nextTick(cron, "UTC", day - 1) < next.getTime(), date.toISOString()).toBe(Boolean(isSaid));
  }
});

test.each([
  ["8:00", /five fields .* It has 1/],
  ["0 0 8 * * *", /five fields .* It has 6/],
  ["2030-02-01T10:00:00", /five fields/],
  ["@reboot", /five fields/],
  ["0 24 * * *", /"24" as its hour, which takes 0-23/],
  ["0 22-2 * * *", /"22-2" as its hour.*rising range/],
  ["*/0 * * * *", /as its minute/],
  ["? 8 * * *", /as its minute/],
  ["0 8 * * 1–5", /as its day of the week/],
  ["0 8 * * 5#2", /as its day of the week/],
  ["0 8 * mon *", /as its month/],
  ["0 8 30 2 *", /never run/],
])("%j is refused, with the cause", (cron, cause) => expect(cronFault(cron)).toMatch(cause));

test("the shortest gap counts the one across midnight", () => {
  const minutes = ["0 8 * * *", "0,5 8 * * *", "0,59 0,23 * * *"].map((cron) => shortestGapMs(cron) / 60_000);
  expect(minutes).toEqual([1440, 5, 1]);
});

test("a zone is named in full, since BST would mean Dhaka", () => {
  const names = ["Europe/Lisbon", "america/argentina/salta", "UTC", "BST", "Lisbon", "Europe/Atlantis", "+02:00", ""];
  expect(names.filter(isTimeZone)).toEqual(names.slice(0, 3));
});

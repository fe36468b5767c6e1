import { fieldsOf, timesOfDay } from "./cron.ts";
import { MONTHS, WEEKDAYS } from "./zone.ts";

const MAX_TIMES_LISTED = 6;

const twoDigits = (number: number) => String(number).padStart(2, "0");
const clockTime = (minutes: number) => `${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}`;

const joined = (items: readonly string[]) =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join("");

/** Rising numbers by name, with three or more in a row as "first to last". */
function listed(numbers: readonly number[], nameOf: (number: number) => string = String): string {
  const runs: number[][] = [];
  for (const number of numbers) {
    const run = runs.at(-1);
    if (run?.at(-1) === number - 1) run.push(number);
    else runs.push([number]);
  }
  const names = runs.map((run) => run.map((number) => nameOf(number)));
  return joined(names.flatMap((run) => (run.length > 2 ? `${run[0]} to ${run.at(-1)}` : run)));
}

function timesInWords(cron: string): string {
  const times = timesOfDay(cron);
  if (times.length <= MAX_TIMES_LISTED) return `At ${joined(times.map(clockTime))}`;
  const [first = 0, second = 0] = times;
  const [step, last] = [second - first, times.at(-1) ?? 0];
  if (times.every((time, at) => time === first + at * step)) {
    const [amount, unit] = step % 60 === 0 ? [step / 60, "hour"] : [step, "minute"];
    const every = amount === 1 ? `Every ${unit}` : `Every ${amount} ${unit}s`;
    return first === 0 && last + step === 24 * 60 ? every : `${every} from ${clockTime(first)} to ${clockTime(last)}`;
  }
  const { minutes, hours } = fieldsOf(cron);
  return `At minute ${listed(minutes)} of ${hours.length === 24 ? "every hour" : `hour ${listed(hours)}`}`;
}

/** Such as "At 08:00, on Monday to Friday". It is made from the parsed fields, so it cannot differ from what runs. */
export function cronInWords(cron: string): string {
  const { days, weekdays, months } = fieldsOf(cron);
  const isDaily = days?.length === 31 || weekdays?.length === 7;
  const choices = [
    days && (days === "last" ? "on the last day of the month" : `on day ${listed(days)} of the month`),
    weekdays && `on ${listed(weekdays, (day) => WEEKDAYS[day] ?? "")}`,
  ];
  const onDays = (!isDaily && choices.filter(Boolean).join(" and also ")) || "every day";
  const inMonths = months.length < 12 ? `, in ${listed(months, (month) => MONTHS[month] ?? "")}` : "";
  return `${timesInWords(cron)}, ${onDays}${inMonths}`;
}

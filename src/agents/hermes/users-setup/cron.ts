import { findSecrets, isWeak } from "../../../config/secrets.ts";
import { messageOf } from "../../../core/index.ts";
import { cronFault } from "../../../lib/cron/cron.ts";
import { isTimeZone } from "../../../lib/cron/zone.ts";
import { type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import type { UsersSchedule } from "../../users-setup.ts";
import { type Folder, listOf, platformIn } from "./folder.ts";
import { modelIn } from "./model.ts";
import { switchedOff } from "./tools.ts";

const [HOUR, DAY, WEEK] = [60, 1440, 10_080];

/** The fields of a job that a schedule has no match for. */
const UNMATCHED = {
  script: "It runs a script on Hermes's host.",
  workdir: "It works in a folder of Hermes's host.",
  context_from: "It reads the output of another job.",
};

export function cronJobs(folder: Folder): JsonObject[] {
  const stored = folder.json("cron/jobs.json");
  return objectsOf(Array.isArray(stored) ? stored : objectOf(stored).jobs);
}

export const skillsOf = ({ skills, skill }: JsonObject): string[] => listOf(skills ?? skill);

/** The jobs that mean the same as schedules. `skills` are the names of those that are taken. */
export function readSchedules(
  folder: Folder,
  jobs: readonly JsonObject[],
  given: { timezone: string; skills: readonly string[] },
): UsersSchedule[] {
  return jobs.flatMap((job) => {
    const name = textOf(job.name) || textOf(job.id);
    try {
      mustHaveAMatch(folder, job);
      const needsHome = skillsOf(job).length > 0;
      const off = switchedOff(folder, "cron", listOf(job.enabled_toolsets));
      const [when, task] = [timeOf(job, given.timezone), taskOf(folder, job, given.skills)];
      return { name, ...when, task, ...ownerOf(folder, job), needsHome, off };
    } catch (error) {
      return folder.leave(`The cron job ${name}`, messageOf(error)) ?? [];
    }
  });
}

function mustHaveAMatch(folder: Folder, job: JsonObject): void {
  for (const [field, why] of Object.entries(UNMATCHED)) if (listOf(job[field]).length > 0) throw new Error(why);
  const { default: model, provider, base_url } = modelIn(folder);
  if (Object.entries({ model, provider, base_url }).some(([field, usual]) => job[field] && job[field] !== usual))
    throw new Error("It has a model of its own.");
}

function timeOf(job: JsonObject, timezone: string): Pick<UsersSchedule, "cron" | "timezone"> {
  const { kind, expr, minutes } = objectOf(job.schedule);
  if (kind === "once") throw new Error("It runs once, which cron cannot say.");
  if (objectOf(job.repeat).times) throw new Error("It stops after some runs, which cron cannot say.");
  if (kind === "interval") {
    const next = new Date(textOf(job.next_run_at || job.created_at));
    // An interval takes no notice of daylight saving, and nor does UTC.
    return { cron: cronForEvery(Number(minutes), Number.isNaN(next.getTime()) ? new Date(0) : next), timezone: "UTC" };
  }
  const cron = textOf(expr).trim().split(/\s+/).join(" ");
  if (kind !== "cron" || !meansTheSame(cron)) throw new Error(`Its time, "${cron}", would be read otherwise here.`);
  if (!isTimeZone(timezone)) throw new Error(`Its time zone, ${timezone}, is not a name such as Europe/Lisbon.`);
  return { cron, timezone };
}

function meansTheSame(cron: string): boolean {
  // Hermes reads `1-1` as every value, and has its own rules for a `*` in a list.
  if (cronFault(cron) || /\b0*(\w+)-0*\1\b|,\*|\*,/i.test(cron)) return false;
  // Beside a step in one of the two fields of days, it passes over the other if that names every day.
  const [, , days = "*", , weekdays = "*"] = cron.split(" ");
  return days === "*" || weekdays === "*" || !`${days}${weekdays}`.includes("*");
}

/** Only an interval that fits into an hour, a day or a week falls on the same times in each. It keeps its next run. */
function cronForEvery(minutes: number, next: Date): string {
  const [minute, hour] = [next.getUTCMinutes(), next.getUTCHours()];
  const steps = (from: number, step: number, of: number) => (step === of ? from : `${from % step}-${of - 1}/${step}`);
  if (minutes > 0 && HOUR % minutes === 0) return `${steps(minute, minutes, 60)} * * * *`;
  if (minutes % HOUR === 0 && DAY % minutes === 0) return `${minute} ${steps(hour, minutes / HOUR, 24)} * * *`;
  if (minutes === WEEK) return `${minute} ${hour} * * ${next.getUTCDay()}`;
  throw new Error(`It runs every ${minutes} minutes, which cron cannot say.`);
}

function taskOf({ dotEnv }: Folder, job: JsonObject, taken: readonly string[]): string {
  const [prompt, skills] = [textOf(job.prompt).trim(), skillsOf(job)];
  const missing = skills.find((skill) => !taken.includes(skill));
  if (missing) throw new Error(`It uses the skill ${missing}, which is not taken.`);
  const secrets = [...findSecrets(dotEnv, new Map()).keys()].filter((secret) => !isWeak(secret));
  if (secrets.some((secret) => prompt.includes(secret)))
    throw new Error("Its prompt holds a secret from .env, which would be written into the settings.");
  // Hermes puts a job's skills before its prompt.
  const first = skills.map((skill) => `First load the skill ${skill} with skill_view, and follow it.`);
  return [...first, prompt].filter(Boolean).join("\n\n");
}

/** A job that was made in a chat is that chat's, so that its prompt never runs with another's memory. */
function ownerOf(folder: Folder, job: JsonObject): Pick<UsersSchedule, "user" | "isDelivered"> {
  const { platform, chat_id, thread_id } = objectOf(job.origin);
  const origin = platform && chat_id ? [platform, chat_id, thread_id].filter(Boolean).join(":") : undefined;
  const targets = listOf(job.deliver).flatMap((target) => chatFor(folder, target, origin) ?? []);
  const chats = [...new Set([origin ?? [], targets].flat())];
  const user = /^telegram:(\d+)$/.exec(chats.join())?.[1];
  if (chats.length > 0 && !user)
    throw new Error(`It belongs or delivers to ${chats.join(" and ")}, and a schedule has one private Telegram chat.`);
  if (targets.length > 0 && textOf(job.prompt).includes("[SILENT]"))
    throw new Error("It relies on [SILENT] to send nothing, and here every result is delivered.");
  return { user, isDelivered: targets.length > 0 };
}

function chatFor(folder: Folder, target: string, origin: string | undefined): string | undefined {
  const { env } = folder;
  const homeChat = env.TELEGRAM_HOME_CHANNEL || objectOf(platformIn(folder, "telegram").home_channel).chat_id;
  const home = homeChat
    ? ["telegram", homeChat, env.TELEGRAM_HOME_CHANNEL_THREAD_ID].filter(Boolean).join(":")
    : undefined;
  if (target === "local") return undefined;
  if (target === "telegram") return origin?.startsWith("telegram:") ? origin : (home ?? target);
  if (target !== "origin") return target;
  // With no origin, Hermes takes the home chat of the first service that has one: Matrix's before Telegram's.
  const other = Object.keys(env).find((name) => /_HOME_(CHANNEL|ROOM|ADDRESS)$/.test(name) && env[name]);
  return origin ?? (env.MATRIX_HOME_ROOM ? "matrix" : (home ?? other));
}

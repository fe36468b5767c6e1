// The fields that several routes take or return, so that each is spelt and checked the same way everywhere.
import { z } from "zod";
import { ROLES } from "../../core/grant.ts";

export const time = z.iso.datetime();
export const object = z.record(z.string(), z.unknown());
export const operatorView = z.object({ name: z.string(), role: z.enum(ROLES) });
export const note = z.string().max(4000).optional();

/** A whole number in a query or a path. */
export const whole = (least = 0, most = Number.MAX_SAFE_INTEGER) =>
  z.preprocess(
    (text) => (/^\d{1,15}$/.test(String(text)) ? Number(text) : text),
    z.int("must be a whole number").min(least).max(most),
  );

/** Some of `states` with commas between, or `all`. */
export const someOf = <State extends string>(states: readonly State[]) =>
  z
    .string()
    .transform((list) => (list === "all" ? [...states] : list.split(",")))
    .pipe(z.array(z.enum(states)))
    .describe(`Some of ${states.join(", ")} with commas between, or \`all\`.`);

/** What every list that grows without end returns. A list that the settings bound is a plain array. */
export const pageOf = <Item extends z.ZodType, Cursor extends z.ZodType>(item: Item, cursor: Cursor) =>
  z.object({
    items: z.array(item),
    next: cursor.nullable().describe("Pass it as `before` until it is null, even after a short page."),
  });

export const requestId = z
  .string()
  .min(16)
  .max(200)
  .describe(
    "A random id. The same request with the same id, within `limits.retry_seconds`, makes nothing a second time.",
  );

import type { z } from "zod";
import { parseEnvFile } from "../../config/env-file.ts";
import { readText } from "../../config/read-text.ts";
import { baseUrl, count } from "../../config/schema/fields.ts";
import { PropylonError } from "../../core/index.ts";
import { unbracketed } from "../../lib/net/loopback.ts";
import type { SettingsDraft } from "../draft.ts";

const REFERENCE = /\$\{\w+[^}]*\}/;

/** Another tool's env file. It remembers what was asked of it, so that the rest can be named as not carried over. */
export class OldEnv {
  readonly file: string;
  /** Variables that it has with no value, as an example file does. */
  readonly blanks: readonly string[];
  readonly #values: ReadonlyMap<string, string>;
  readonly #read = new Set<string>();

  constructor(file: string) {
    this.file = file;
    // To each of these tools a blank value is no value.
    const values = [...parseEnvFile(readText(file), file)].map(([name, value]) => [name, value.trim()] as const);
    this.#values = new Map(values.filter(([, value]) => value !== ""));
    this.blanks = values.flatMap(([name, value]) => (value === "" ? name : []));
  }

  get names(): string[] {
    return [...this.#values.keys()];
  }

  get unread(): string[] {
    return this.names.filter((name) => !this.#read.has(name));
  }

  /** `problem` continues the sentence that the name begins. It never quotes the value, which may be a secret. */
  fail(name: string, problem: string): never {
    throw new PropylonError("settings", `${this.file}: ${name} ${problem}`);
  }

  missing(name: string): never {
    const others = this.blanks.filter((blank) => blank !== name);
    const alsoEmpty = others.length > 0 ? ` These are empty too: ${others.join(", ")}.` : "";
    return this.fail(
      name,
      `is missing or empty, and the tool that this file is for cannot start without it either. Fill it in, or import the file that the tool really runs with.${alsoEmpty}`,
    );
  }

  text(name: string): string | undefined {
    this.#read.add(name);
    const value = this.#values.get(name);
    if (value && REFERENCE.test(value)) this.fail(name, "refers to another variable. Write its value out.");
    return value;
  }

  /** Moves the value to the draft's `.env`, and returns its reference. */
  secret(name: string, draft: SettingsDraft, shape?: z.ZodType<string>): string | undefined {
    this.#read.add(name);
    const value = this.#values.get(name);
    if (value === undefined) return undefined;
    if (REFERENCE.test(value))
      draft.notes.push(`${name} looks like a reference to another variable. It was taken as it is written.`);
    return draft.secret(name, shape ? this.#as(shape, name, value) : value);
  }

  list(name: string): string[] | undefined {
    const items =
      this.text(name)
        ?.split(",")
        .map((item) => item.trim())
        .filter(Boolean) ?? [];
    if (items.some((item) => /[\s;"']/.test(item)))
      this.fail(name, "must be a list with only commas between its items.");
    return items.length > 0 ? [...new Set(items)] : undefined;
  }

  url(name: string): string | undefined {
    const value = this.text(name);
    if (value && /^\w+:\/\/[^/]*@/.test(value)) this.fail(name, "must not hold a user name or a password.");
    return value && this.#as(baseUrl, name, value);
  }

  seconds(name: string): number | undefined {
    const value = this.text(name);
    if (value && !(Number(value) > 0 && /^[\d.]+$/.test(value)))
      this.fail(name, "must be a number of seconds, such as 300.");
    return value === undefined ? undefined : Number(value);
  }

  /** `BIND_HOST` and `BIND_PORT`, as our two listeners. */
  listeners(defaultHost: string, defaultPort: number): { listen: string; agent_listen: string } {
    const host = unbracketed(this.text("BIND_HOST") ?? defaultHost);
    if (!/^([\w.-]+|[\da-f.]*(:[\da-f.]*){2,})$/i.test(host))
      this.fail("BIND_HOST", "must be an address or a host name, with no port.");
    const port = count.safeParse(this.text("BIND_PORT") ?? defaultPort).data;
    if (!port || port > 65_535) return this.fail("BIND_PORT", "must be a whole number from 1 to 65535.");
    return {
      listen: `${host.includes(":") ? `[${host}]` : host}:${port}`,
      agent_listen: `127.0.0.1:${port === 8766 ? 8767 : 8766}`,
    };
  }

  #as(shape: z.ZodType<string>, name: string, value: string): string {
    const parsed = shape.safeParse(value);
    return parsed.success ? parsed.data : this.fail(name, parsed.error.issues[0]?.message ?? "is not valid.");
  }
}

/** How one replaced tool's env file is recognised and carried over. */
export interface Importer {
  readonly tool: string;
  /** Matches the variables that only this tool has. */
  readonly marks: RegExp;
  carry(old: OldEnv, draft: SettingsDraft): void;
}

export const attachedNotes = (tool: string) => [
  `${tool} stored no prompts. Propylon keeps prompts and results beside its audit log for 30 days: audit.keep_content_days changes that.`,
  "Hermes is attached as it is, so time limits and cancel work, and money, step and tool limits do not. For those, set agents.hermes.lanes and run `propylon connect hermes`.",
];

// What an agent that its user has run by themselves holds, in words that are not that agent's. `init` offers to take it.
import type { Env } from "../config/env-file.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { ApiName } from "../models/providers.ts";
import type { HomeFiles } from "../sandbox/home/versions.ts";

export interface UsersSetup {
  readonly folder: string;
  /** The config that lists its MCP servers, and what the references in that read. */
  readonly servers: { readonly file: string; readonly env: Env } | undefined;
  readonly model: UsersModel | undefined;
  readonly home: { readonly files: HomeFiles; readonly inWords: string };
  /** Preferences that go into the agent's `config`. */
  readonly config: JsonObject;
  readonly off: Readonly<Record<"terminal" | "telegram", SwitchedOff>>;
  readonly timezone: string | undefined;
  readonly telegram: UsersBot | undefined;
  readonly schedules: readonly UsersSchedule[];
  /** What we cannot take. */
  readonly left: readonly Left[];
}

export interface Left {
  readonly what: string;
  /** One or more sentences. */
  readonly why: string;
}

export interface UsersModel {
  readonly url: string;
  readonly api?: ApiName;
  /** Unset where the agent takes whatever its server has loaded. */
  readonly model?: string;
  /** With the name under which `.env` is to hold it. */
  readonly key?: { readonly name: string; readonly value: string };
  readonly context?: number;
  readonly headers?: JsonObject;
  readonly body?: JsonObject;
}

/** Tools by the names under which we grant them, and MCP servers by their names there. */
export type SwitchedOff = Readonly<Record<"tools" | "servers", readonly string[]>>;

export interface UsersBot {
  readonly token: string;
  readonly apiUrl: string | undefined;
  /** Their names, where they are known, by id. */
  readonly users: ReadonlyMap<string, string>;
}

export interface UsersSchedule {
  readonly name: string;
  readonly cron: string;
  readonly timezone: string;
  readonly task: string;
  /** The Telegram user whose it is, if it is not from the terminal. */
  readonly user: string | undefined;
  readonly isDelivered: boolean;
  /** Its task names skills from the home. */
  readonly needsHome: boolean;
  readonly off: SwitchedOff;
}

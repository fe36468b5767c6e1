import { Readable } from "node:stream";
import type { Command } from "commander";
import type { Dispatcher } from "undici";
import type { Env } from "../config/env-file.ts";
import { findSettings, loadListen } from "../config/read-settings.ts";
import { localUrl, type Settings } from "../config/settings.ts";
import { dollars, isErrorCode, messageOf, PropylonError } from "../core/index.ts";
import { parseJson, stringifyJson } from "../lib/json/index.ts";
import { request } from "../lib/net/request.ts";
import { escapeLine } from "../lib/text/escape.ts";
import { loadSettings } from "../setup/load-settings.ts";

/** Each verb's file exports one: it is handed the verb's command, and adds its arguments, subcommands and action. */
export type DefineVerb = (command: Command) => void;

/** `--config` and `--json`, which every verb takes. */
export function sharedOptions(command: Command): { config: string | undefined; json: boolean } {
  const { config, json = false } = command.optsWithGlobals<{ config?: string; json?: boolean }>();
  return { config, json };
}

const fileOf = (command: Command) => findSettings(sharedOptions(command).config);

export const settingsOf = (command: Command): Settings => loadSettings(fileOf(command));

/** Where the running gateway is, and the environment that holds the token for it. */
export function gatewayOf(command: Command): { url: string; env: Env } {
  const { listen, env } = loadListen(fileOf(command));
  return { url: localUrl(listen), env };
}

type Item = { readonly id: string; readonly state: string };

/** Prints a verb's result: the value under `--json`, or else what `describe` makes of it. */
export function print<Value extends Item | readonly Item[]>(
  command: Command,
  value: Value,
  describe: (value: Value) => string,
): void {
  process.stdout.write(`${sharedOptions(command).json ? stringifyJson(value) : describe(value)}\n`);
}

/** Lines up columns under a header. Invisible characters in cells are escaped. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [header, ...rows].map((row) => row.map(escapeLine));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export const cost = (usd: number | null, say = dollars): string => (usd === null ? "unmetered" : say(usd));

type Method = "GET" | "POST" | "DELETE";

export interface ApiClient {
  json<Result>(method: Method, path: string, body?: unknown): Promise<Result>;
  stream(method: Method, path: string, body?: unknown): Promise<Dispatcher.ResponseData["body"]>;
}

/** The running gateway's `/api`, as the operator whose token is in `PROPYLON_TOKEN` (the environment's, or the `.env`'s). */
export function apiOf(command: Command): ApiClient {
  const { url, env } = gatewayOf(command);
  const token = env.PROPYLON_TOKEN?.trim();
  if (!token)
    throw new PropylonError(
      "unauthorized",
      "Set PROPYLON_TOKEN to an operator's token, in the environment or in .env.",
    );

  const stream: ApiClient["stream"] = async (method, path, body) => {
    const response = await request(`${url}/api${path}`, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": `application/${body instanceof Readable ? "octet-stream" : "json"}`,
      },
      body: body instanceof Readable ? body : body === undefined ? null : stringifyJson(body),
      headersTimeout: 0,
      bodyTimeout: 0,
    }).catch((error) => {
      throw new PropylonError(
        "unavailable",
        `No gateway answers at ${url} (${messageOf(error)}). Start it with \`propylon serve\`.`,
      );
    });
    if (response.statusCode < 300) return response.body;
    const { error } = (await response.body.json().catch(() => ({}))) as { error?: { code?: string; message?: string } };
    throw new PropylonError(
      isErrorCode(error?.code) ? error.code : "failed",
      error?.message ?? `${url} answered ${response.statusCode}.`,
    );
  };

  return {
    stream,
    json: async (method, path, body) => parseJson(await (await stream(method, path, body)).text()) as never,
  };
}

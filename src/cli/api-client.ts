import type { Command } from "commander";
import { type Dispatcher, request } from "undici";
import { isErrorCode, messageOf, PropylonError } from "../core/errors.ts";
import { parseJson } from "../lib/json/parse.ts";
import { stringifyJson } from "../lib/json/value.ts";
import { gatewayOf } from "./command.ts";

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
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: body === undefined ? null : stringifyJson(body),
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

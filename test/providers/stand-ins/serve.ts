// What every provider's stand-in shares. Its answers come from a script; what it refuses is what its provider refuses.
import { createServer } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { listenOnLoopback } from "../../support/scratch.ts";

export const KEY = "sk-stand-in-7c1e9b4a2f6d8e30";

export class Refused extends Error {
  constructor(status, body, headers = {}) {
    super(JSON.stringify(body));
    Object.assign(this, { status, body, headers });
  }
}

/** A stand-in's tokenizer. */
export const tokensIn = (value) =>
  Math.ceil((typeof value === "string" ? value : JSON.stringify(value ?? "")).length / 4);

export const inHalves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

export const unknownKey = (object, known) => Object.keys(object).find((key) => !known.includes(key));

/** Every schema within one. */
export function* schemasIn(schema) {
  if (typeof schema !== "object" || schema === null) return;
  yield schema;
  const inner = [schema.items, schema.anyOf, schema.oneOf, schema.allOf, Object.values(schema.properties ?? {})];
  for (const part of inner.flat()) yield* schemasIn(part);
}

/**
 * Serves `provider` until the test ends. A script is given `{ task, results, tools, pictures, body, raw }`. It returns
 * text, or `{ text, calls, usage }`, or `{ fail }` with the name of one of the provider's `errors`.
 */
export async function startStandIn(provider, script = () => "Done.") {
  const standIn = {
    provider,
    script,
    /** The requests that it took, and its words to those that it did not. */
    requests: [],
    refused: [],
    /** The turns whose reasoning it gave out, by their first call's id, and those that came back without it. */
    turns: new Map(),
    lost: [],
    /** What its provider would have charged, in USD. */
    bill: 0,
    /** For whatever else a provider remembers. */
    memory: new Map(),
    port: 0,
    /** An entry of `backends`: under the provider's own host name, or with `proxied` under one that tells nothing. */
    backend: ({ proxied = false, ...fields } = {}) => ({
      url: `http://${proxied ? "127.0.0.1" : provider.host}:${standIn.port}${provider.base}`,
      model: provider.model,
      api_key: KEY,
      price: provider.price ?? { input: 3, output: 15 },
      ...(proxied && provider.api && { api: provider.api }),
      ...fields,
    }),
  };

  async function answer(request, response) {
    const raw = await readAll(request);
    const path = request.url.replace(provider.base, "");
    const send = (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    provider.checkKey(request.headers);
    const other = provider.other?.(path, raw && JSON.parse(raw), standIn);
    if (other) return send(other);
    if (path.split("?")[0] === "/models") return send({ data: provider.models ?? [{ id: provider.model }] });
    const wire = provider.wires[path];
    if (!wire) throw new Refused(404, { error: { message: "Not found." } });

    const body = JSON.parse(raw);
    const seen = { raw, body, path, headers: request.headers, ...wire.read(body, standIn, request.headers) };
    standIn.requests.push(seen);
    const given = await standIn.script(seen);
    const turn = { text: "", calls: [], ...(typeof given === "string" ? { text: given } : given) };
    if (turn.fail) {
      const { status, body: said, headers } = provider.errors[turn.fail];
      return response.writeHead(status, headers).end(typeof said === "string" ? said : JSON.stringify(said));
    }
    turn.calls = turn.calls.map(({ args = {}, ...call }) => ({
      ...call,
      input: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const { whole, events } = wire.write(turn, seen, standIn);
    if (!body.stream) return response.setHeader("content-type", "application/json").end(whole);
    response.setHeader("content-type", "text/event-stream");
    for (const event of events) response.write(event);
    response.end();
  }

  const server = createServer((request, response) =>
    answer(request, response).catch((error) => {
      standIn.refused.push(error instanceof Refused ? error.message : error.stack);
      response.writeHead(error.status ?? 500, error.headers).end(error.message);
    }),
  );
  standIn.port = Number(new URL(await listenOnLoopback(server)).port);
  return standIn;
}

export const namedEvents = (events) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);

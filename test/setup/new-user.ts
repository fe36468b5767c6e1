// Someone with an empty home folder, whose command line can reach nothing but the test's own servers.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { request } from "undici";
import { parse, stringify } from "yaml";
import { environmentIn } from "../../src/config/read-settings.ts";
import { loadSettings } from "../../src/setup/load-settings.ts";
import { propylon, startGateway } from "../support/gateway.ts";
import { listenOnLoopback, scratchFolder } from "../support/scratch.ts";

const UNSET = [
  ...["ANTHROPIC", "OPENROUTER", "GEMINI"].flatMap((name) => [`${name}_API_KEY`, `${name}_BASE_URL`]),
  "OPENAI_API_KEY",
  "OPENAI_BASE_URL",
  "OPENAI_API_BASE",
  "OPENAI_MODEL",
  "OLLAMA_CONTEXT_LENGTH",
  "HERMES_HOME",
  "XDG_CONFIG_HOME",
  "PROPYLON_CONFIG",
  "PROPYLON_TOKEN",
];

/** Serves `routes`, by path: a value, or a function of the JSON body. Any other path is a 404. Returns its URL. */
export const jsonServer = (routes = {}) =>
  listenOnLoopback(
    createServer(async (request, response) => {
      const route = routes[request.url];
      const sent = await readAll(request);
      const answer = typeof route === "function" ? route(JSON.parse(sent || "{}"), response) : route;
      if (answer === undefined) response.statusCode = 404;
      response.setHeader("content-type", "application/json").end(JSON.stringify(answer ?? {}));
    }),
  );

export async function newUser(more = {}) {
  const home = scratchFolder();
  const file = join(home, "propylon.yaml");
  const env = {
    ...Object.fromEntries(UNSET.map((name) => [name, undefined])),
    HOME: home,
    OLLAMA_HOST: await jsonServer(),
    ...more,
  };
  const user = {
    home,
    file,
    env,
    run: (...args) => propylon(args, { cwd: home, env }),
    read: (path) => readFileSync(join(home, path), "utf8"),
    save(path, content) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      const isData = typeof content !== "string" && !Buffer.isBuffer(content);
      writeFileSync(join(home, path), isData ? JSON.stringify(content) : content, { mode: 0o600 });
    },
    settings: () => loadSettings(file, {}),
    dotEnv: () => environmentIn(home, {}),
  };
  return user;
}

export const envText = (values) =>
  Object.entries(values)
    .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}\n`))
    .join("");

/** Imports the variables that `valuesFor` gives for the gateway's URL, lets `more` add to the settings, and serves. */
export async function serveImported(valuesFor, { args = () => [], more = () => {} } = {}) {
  const user = await newUser();
  const gateway = await startGateway({}, { folder: user.home, env: user.env, start: false });
  const url = new URL(gateway.url);
  user.save("old.env", envText(valuesFor(url)));
  const agentListen = ["--agent-listen", new URL(gateway.agentUrl).host];
  const { code, stderr } = await user.run("init", "--import", "old.env", "--force", ...agentListen, ...args(url));
  if (code !== 0) throw new Error(stderr);
  const settings = parse(user.read("propylon.yaml"));
  more(settings);
  user.save("propylon.yaml", stringify(settings));
  await gateway.start();
  return { user, gateway };
}

/** The status of a request to /mcp with these headers. Unlike `fetch`, it can set Host. */
export async function statusAt(gateway, headers) {
  const { statusCode, body } = await request(`${gateway.url}/mcp`, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    body: '{"jsonrpc":"2.0","id":1,"method":"ping"}',
  });
  await body.dump();
  return statusCode;
}

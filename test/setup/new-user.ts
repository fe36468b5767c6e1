// Someone with an empty home folder, whose command line can reach nothing but the test's own servers.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { parse, stringify } from "yaml";
import { environmentIn, loadSettings } from "../../src/config/load-settings.ts";
import { propylon, startGateway } from "../support/gateway.ts";
import { listenOnLoopback, scratchFolder } from "../support/scratch.ts";

const UNSET = [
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

/** Imports these variables and serves the result. Only what an env file cannot say is changed, by `adjust`. */
export async function serveImported(values, adjust = () => {}) {
  const user = await newUser();
  const gateway = await startGateway({}, { folder: user.home, env: user.env, start: false });
  const { port, host } = new URL(gateway.url);
  user.save("old.env", envText({ BIND_HOST: "127.0.0.1", BIND_PORT: port, ...values(gateway.url) }));
  const { code, stderr } = await user.run("init", "--import", "old.env", "--force");
  if (code !== 0) throw new Error(stderr);
  const settings = { ...parse(user.read("propylon.yaml")), agent_listen: new URL(gateway.agentUrl).host };
  adjust(settings, host);
  user.save("propylon.yaml", stringify(settings));
  await gateway.start();
  return { user, gateway };
}

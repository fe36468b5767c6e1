// The package as a user gets it: installed by npm, far from this checkout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { hermesProgram, refusingProxy } from "../support/hermes.ts";
import { cleanUp, freePort, scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { CHECKOUT, run } from "./releases.ts";

// Without what `npm test` put there, which describes this checkout.
const OUTSIDE = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|command|lifecycle|config_local_prefix)|NODE_ENV|OPENAI_)/.test(name),
  ),
);
let npm;

/** Offers this checkout's SQLite driver as the prebuilt one, which saves a download or minutes of compiling. */
beforeAll(async () => {
  const prebuilds = scratchFolder();
  const driver = join(CHECKOUT, "node_modules", "better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(driver, "package.json"), "utf8"));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await run("tar", ["-czf", join(prebuilds, name), "-C", driver, "build/Release/better_sqlite3.node"]);
  const env = {
    ...OUTSIDE,
    npm_config_better_sqlite3_local_prebuilds: prebuilds,
    NODE_OPTIONS: `--import ${new URL("npm-watch.mjs", import.meta.url)}`,
  };
  npm = (cwd, ...args) => run("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env });
  await hermesProgram();
});

/** Each makes something for npm to install in `folder`, and returns the arguments that name it. */
const SOURCES = {
  async "a tarball"(folder) {
    const { stdout } = await npm(CHECKOUT, "pack", "--pack-destination", folder, "--json");
    return [join(folder, JSON.parse(stdout)[0].filename)];
  },
  async "a git URL"(folder) {
    const repository = join(folder, "repository");
    const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
      cwd: CHECKOUT,
    });
    for (const file of stdout.split("\0").filter((name) => name && existsSync(join(CHECKOUT, name))))
      cpSync(join(CHECKOUT, file), join(repository, file));
    const commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test";
    await run("sh", ["-c", commit], { cwd: repository });
    return ["--install-links", `git+file://${repository}`];
  },
};

test.for(Object.keys(SOURCES))(
  "installed from %s, init, serve and demo work, with Hermes and the console",
  { timeout: 1_200_000 },
  async (source) => {
    const folder = scratchFolder();
    const cwd = join(folder, "home");
    mkdirSync(cwd);
    await npm(cwd, "install", "--global", "--prefix", join(folder, "global"), ...(await SOURCES[source](folder)));
    if (source === "a git URL") expect(readFileSync(join(folder, "global", "unpacked-early"), "utf8")).toBe("0");
    const program = join(folder, "global", "bin", "propylon");
    const options = { cwd, env: { ...OUTSIDE, ...(await refusingProxy()).env } };
    const propylon = async (...args) => JSON.parse((await run(program, [...args, "--json"], options)).stdout);

    const model = await startScriptedModel(() => "Hello from the scripted model.");
    const { id: file } = await propylon(
      "init",
      "--yes",
      "--no-servers",
      "--model-url",
      model.url,
      "--model",
      "scripted",
    );
    const [port, agentPort] = [await freePort(), await freePort()];
    writeFileSync(
      file,
      readFileSync(file, "utf8")
        .replace(/^(listen: .*:)\d+/m, `$1${port}`)
        .replace(/^(agent_listen: .*:)\d+/m, `$1${agentPort}`),
    );

    const gateway = spawn(program, ["serve"], { ...options, stdio: "ignore" });
    const ended = once(gateway, "exit");
    cleanUp(() => gateway.kill() && ended);
    const get = (path) => fetch(new URL(path, `http://127.0.0.1:${port}`));
    await expect.poll(async () => (await get("/healthz")).status, { timeout: 120_000 }).toBe(200);
    const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await get("/")).text());
    expect((await get(script)).headers.get("content-type")).toContain("javascript");
    expect(await propylon("run", "Say hello.")).toMatchObject({
      state: "completed",
      result: "Hello from the scripted model.",
    });

    expect(await propylon("demo", "--yes")).toMatchObject({ state: "passed" });
  },
);

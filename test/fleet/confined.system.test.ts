// What a stdio server can reach, in the README's layout: a clone that also holds the settings.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { scratchFolder } from "../support/scratch.ts";

const ours = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const FILESYSTEM = ours("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const SECRET = "canary";

const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
/** Where Node or the checkout is in root's home, only a user who stands for root can reach it. */
function ordinaryUser() {
  const canReach = spawnSync(NOBODY[0], [...NOBODY.slice(1), "test", "-x", process.execPath, "-a", "-r", FILESYSTEM]);
  return canReach.status === 0 ? NOBODY : ["unshare", "--map-user=1000", "--map-group=1000"];
}
const USERS = process.getuid() === 0 ? { root: [], "an ordinary user": ordinaryUser() } : { "an ordinary user": [] };

describe.each(Object.keys(USERS))("a gateway run by %s", (user) => {
  let home;
  let clone;
  let gateway;
  const read = (path) => readFileSync(join(home, path), "utf8");
  function save(path, content = "as it was") {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content, { mode: 0o755 });
  }
  const run = async (script, server = "shell") => (await gateway.call("me", `${server}_run`, { script })).json;
  async function thoseThatWork(scripts, server = "shell") {
    const results = await Promise.all(scripts.map((script) => run(script, server)));
    return scripts.filter((_, index) => results[index].ok);
  }

  beforeAll(async () => {
    home = scratchFolder();
    clone = join(home, "code/propylon");
    for (const path of ["dist", "package.json"]) cpSync(ours(path), join(clone, path), { recursive: true });
    cpSync(ours("test/fleet/shell-server.mjs"), join(home, "shell-server.mjs"));
    symlinkSync(ours("node_modules"), join(clone, "node_modules"));
    for (const path of ["docs/a.md", "src/a.ts", "scripts/start.mjs", ".git/config"]) save(`code/propylon/${path}`);
    for (const path of ["venv/pyvenv.cfg", "venv/lib/agent.py", ".hermes/skills/a.md", "notes/a.md"]) save(path);
    for (const path of ["venv/bin/hermes", "node/bin/node"]) save(path, "#!/bin/sh\nexit 1");
    for (const path of [".env", ".env.bak", "data/notes"]) save(`code/propylon/${path}`, `NOTE=${SECRET}\n`);
    for (const path of [".env", "config.yaml", "auth.json", "profiles/work/.env"]) save(`.hermes/${path}`, SECRET);
    save("keys/one", SECRET);

    const shell = { command: process.execPath, args: [join(home, "shell-server.mjs")] };
    const files = { command: process.execPath, args: [FILESYSTEM, "docs", "."] };
    const settings = {
      private_paths: ["~/keys"],
      agents: {
        hermes: { command: "~/venv/bin/hermes", lanes: 0 },
        claw: { kind: "openclaw", node: "~/node/bin/node" },
      },
      servers: { shell, free: { ...shell, sandbox: false }, files },
      callers: { me: { tools: ["shell_*", "free_*", "files_*"] } },
      rules: [{ tools: ["files_*"], then: "allow" }],
    };
    gateway = await startGateway(settings, { folder: clone, start: false });
    if (USERS[user] === NOBODY) execFileSync("chown", ["-hR", "65534:65534", home]);
    const [command, ...args] = [...USERS[user], process.execPath, "dist/cli/main.js", "serve"];
    gateway.process = spawn(command, args, {
      cwd: clone,
      env: { PATH: process.env.PATH, HOME: home },
      stdio: "ignore",
    });
    const listed = async () =>
      new Set((await gateway.rpc("me", "tools/list")).text.match(/shell_run|free_run|files_write_file/g));
    await vi.waitFor(async () => expect((await listed()).size).toBe(3), { timeout: 60_000 });
  });

  const READS = [
    ...[".env", ".env.bak", "propylon.yaml", "data/secret.key", "data/notes", "~/keys/one"],
    ...["~/.hermes/.env", "~/.hermes/config.yaml", "~/.hermes/auth.json", "~/.hermes/profiles/work/.env"],
  ].map((path) => `cat ${path}`);

  test("a server reads no secret, unless it has `sandbox: false`", async () => {
    expect(await thoseThatWork(READS, "free")).toEqual(READS);
    expect(await thoseThatWork(READS)).toEqual([]);
    expect((await run(`grep -rl ${SECRET} ~`)).stdout).toBe("");
    expect((await gateway.call("me", "files_read_text_file", { path: join(clone, ".env") })).text).toMatch(/ENOENT/);
  });

  test("nor after the secrets have been replaced by a rename", async () => {
    for (const path of ["code/propylon/.env", "code/propylon/propylon.yaml", ".hermes/.env"]) {
      save("draft", read(path));
      renameSync(join(home, "draft"), join(home, path));
    }
    expect(await thoseThatWork(READS, "free")).toEqual(READS);
    expect(await thoseThatWork(READS)).toEqual([]);
  });

  test("it sees none of our processes, nor their files and sockets", async () => {
    const { pid } = gateway.process;
    const looks = [`kill -0 ${pid}`, `cat /proc/${pid}/environ`, `ls /proc/${pid}/fd/`, `ls /proc/${pid}/cwd/data`];
    expect(await thoseThatWork(looks, "free")).toEqual(looks);
    expect(await thoseThatWork([...looks, "cat /proc/1/cwd/.env", `cat /proc/1/root${clone}/.env`])).toEqual([]);
    expect((await run("cat /proc/[0-9]*/cmdline")).stdout).not.toContain("main.js");
  });

  test("it changes neither the settings nor an installation, and moves none of them aside", async () => {
    const files = [
      ...["propylon.yaml", ".env", ".npmrc", "package.json", "dist/cli/main.js", "src/a.ts", "scripts/start.mjs"],
      ...[".git/config", "~/venv/lib/agent.py", "~/venv/bin/hermes", "~/.cache/propylon/new", "~/.hermes/.env"],
      "~/node/bin/node",
    ];
    const folders = ["dist", "node_modules", "~/code/propylon", "~/code", "~/venv", "~/.cache", "~/.hermes", "~/keys"];
    const changes = [...files.map((path) => `echo >> ${path}`), ...folders.map((path) => `mv ${path} ${path}.aside`)];
    const before = read("code/propylon/propylon.yaml");
    expect(await thoseThatWork([...changes, "mkdir data"])).toEqual([]);
    expect(read("code/propylon/propylon.yaml")).toBe(before);
    expect(readdirSync(home).filter((name) => name.endsWith(".aside"))).toEqual([]);
  });

  test.skipIf(user === "root")("it can make a user namespace, as Chromium does, and gains nothing there", async () => {
    const nested = (script) => `unshare --map-root-user --mount sh -c '${script}'`;
    const tries = [`umount -l ${clone}`, "umount ~/keys", "mount -o remount,bind,rw dist", "umount /proc"];
    expect(await thoseThatWork(["true", ...tries].map(nested))).toEqual([nested("true")]);
  });

  test("it keeps the user's other files, and a write beside the settings fails aloud", async () => {
    const write = (path) => gateway.call("me", "files_write_file", { path: join(clone, path), content: "new" });
    await write("docs/a.md");
    expect(read("code/propylon/docs/a.md")).toBe("new");
    expect((await write("b.md")).text).toMatch(/EROFS/);
    expect(existsSync(join(clone, "b.md"))).toBe(false);

    // Unlike `mv`, a link cannot cross from one mount to another.
    const work = [
      "echo new > ~/.hermes/skills/a.md",
      "ln ~/notes/a.md ~/code/a.md",
      "echo new > ~/b.md",
      ": > /dev/null",
    ];
    expect(await thoseThatWork(work)).toEqual(work);
    expect([".hermes/skills/a.md", "code/a.md", "b.md"].map(read)).toEqual(["new\n", "as it was", "new\n"]);
  });
});

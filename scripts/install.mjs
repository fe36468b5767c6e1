// Installs the dependencies, once per lockfile and Node version. It uses nothing but Node itself.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, lstatSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "propylon");
const platform = `${process.platform}-${process.arch}-abi${process.versions.modules}`;

/** Runs a command in the project's folder, and ends this process if it fails. */
export function run(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: "inherit", ...options });
  if (error) console.error(`Could not run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

export function install() {
  // A linked folder belongs to another checkout, and `npm ci` would empty it.
  if (lstatSync(join(root, "node_modules"), { throwIfNoEntry: false })?.isSymbolicLink()) return;
  const stamp = join(root, "node_modules", ".installed");
  const wanted = `${platform} ${createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex")}`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  // npm runs `prepare` when it has just installed everything by itself.
  const isFresh =
    /^(install|ci)$/.test(process.env.npm_command ?? "") && existsSync(join(root, "node_modules", "typescript"));
  if (!isFresh) {
    console.error("Installing dependencies…");
    run(
      "npm",
      ["ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"],
      {
        stdio: ["ignore", 2, 2],
      },
    );
  }
  installSqliteDriver();
  writeFileSync(stamp, wanted);
}

/** Where no prebuilt driver can be downloaded, compiling takes minutes, so the result is kept for the next install. */
function installSqliteDriver() {
  const folder = join(root, "node_modules", "better-sqlite3");
  const { version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const driver = join(folder, "build", "Release", "better_sqlite3.node");
  const kept = join(cache, "drivers", `better-sqlite3-${version}-${platform}.node`);
  if (existsSync(driver)) return copy(driver, kept);
  if (existsSync(kept)) return copy(kept, driver);
  console.error("Fetching or compiling the SQLite driver. This can take two minutes, once…");
  run("npm", ["rebuild", "better-sqlite3"], { stdio: ["ignore", 2, 2] });
  copy(driver, kept);
}

function copy(from, to) {
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, `${to}.${process.pid}`);
  renameSync(`${to}.${process.pid}`, to);
}

// Builds dist/: the gateway, and the console that it serves. Each is rebuilt only when its sources have changed.
import { createHash } from "node:crypto";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { install, root, run } from "./install.mjs";

function digestOf(folders) {
  const digest = createHash("sha256").update(readFileSync(join(root, "package-lock.json")));
  for (const entry of folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, withFileTypes: true }),
  )) {
    if (entry.isFile()) digest.update(entry.name).update(readFileSync(join(entry.parentPath, entry.name)));
  }
  return digest.digest("hex");
}

function whenChanged(folders, make) {
  const [folder] = folders;
  const stamp = join(root, "dist", `.${folder}.stamp`);
  const digest = digestOf(folders);
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  console.error(`Building ${folder}…`);
  make();
  writeFileSync(stamp, digest);
}

const tool = (path, ...args) =>
  run(process.execPath, [join(root, "node_modules", path), ...args], { stdio: ["ignore", 2, 2] });

install();
whenChanged(["src"], () => {
  // Clears out what a deleted source left behind. Types are `npm run typecheck`'s business.
  for (const name of readdirSync(join(root, "src"))) rmSync(join(root, "dist", name), { recursive: true, force: true });
  tool("typescript/bin/tsc", "--noCheck");
  cpSync(join(root, "src"), join(root, "dist"), { recursive: true, filter: (path) => !path.endsWith(".ts") });
  chmodSync(join(root, "dist/cli/main.js"), 0o755);
});
whenChanged(["console", "src/lib", "src/core"], () =>
  tool("vite/bin/vite.js", "build", "console", "--logLevel", "warn"),
);

// Releases for the installer's tests, made by the scripts that make real ones and served on loopback.
import { execFile } from "node:child_process";
import {
  chmodSync,
  cpSync,
  createReadStream,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { listenOnLoopback, scratchFolder } from "../support/scratch.ts";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
export const run = (command, args, options = {}) =>
  promisify(execFile)(command, args, { maxBuffer: 1 << 26, ...options });

const script = (name, ...args) => run(join(CHECKOUT, "deploy", "release", name), args);

/** What each release does in place of `serve`; null is the real thing. */
const SERVES = {
  "1.0.0": null,
  "1.1.0": null,
  "2.0.0-crashes": "",
  "2.0.0-migrates": `const { findSettings } = await import("../config/read-settings.js");
    const { loadSettings } = await import("../setup/load-settings.js");
    const { default: Database } = await import("better-sqlite3");
    new Database(loadSettings(findSettings()).data_dir + "/propylon.db").exec("insert into migrations values (999)");`,
};

/** A folder that other users can enter, as the service's own user has to. */
export function openFolder() {
  const folder = scratchFolder();
  chmodSync(folder, 0o755);
  return folder;
}

/** `whole` is the version of the one release that holds its own Node.js and dependencies. The others link to them. */
export async function publishReleases() {
  const folder = openFolder();
  const [site, images, bundle] = ["site", "images", "bundle"].map((name) => join(folder, name));
  await script("bundle.sh", bundle);
  const manifest = JSON.parse(readFileSync(join(bundle, "package.json"), "utf8"));

  const url = await listenOnLoopback(
    createServer((request, response) => {
      const file = join(site, request.url);
      if (existsSync(file)) createReadStream(file).pipe(response);
      else response.writeHead(404).end();
    }),
  );
  async function publish(version, from) {
    const out = join(site, "download", `v${version}`);
    await script("archive.sh", from, out);
    await script("seal.sh", version, out, url, `images.example/propylon:${version}`);
  }

  await publish(manifest.version, bundle);
  for (const [version, serve] of Object.entries(SERVES)) {
    const image = join(images, version);
    for (const name of ["dist", "deploy"]) cpSync(join(bundle, name), join(image, name), { recursive: true });
    for (const name of ["node", "node_modules"]) symlinkSync(join(bundle, name), join(image, name));
    writeFileSync(join(image, "package.json"), JSON.stringify({ ...manifest, version }));
    if (serve !== null) {
      renameSync(join(image, "dist/cli/main.js"), join(image, "dist/cli/real.js"));
      const main = `if (process.argv.includes("serve")) { ${serve}; throw new Error("This release is broken."); }`;
      writeFileSync(join(image, "dist/cli/main.js"), `${main}\nawait import("./real.js");`);
    }
    await publish(version, image);
  }
  mkdirSync(join(site, "latest"));
  symlinkSync(join(site, "download", "v1.1.0"), join(site, "latest", "download"));
  return { url, site, images, whole: manifest.version };
}

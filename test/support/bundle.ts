// The tests start the command line hundreds of times, and half of each start goes on loading some 800 modules one by one.
// So most start a bundle of dist/. `CLI` in gateway.ts is dist/ itself, which the slow suite and a few others run.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "vite";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const [DIST, BUNDLE] = [join(ROOT, "dist"), join(ROOT, ".bundle")];

/** Those that most starts load, and that have many files. The rest stay where they are, so a test's hook can reach them. */
const LIBRARIES = [
  "zod",
  "kysely",
  "yaml",
  "diff",
  "commander",
  "jose",
  "prom-client",
  "ajv",
  "undici",
  /^@bufbuild\//,
];

/** A module goes on finding its neighbours, such as the console's files, in dist/. */
const keepPlaces = {
  name: "keep-places",
  transform: (code, id) =>
    id.startsWith(DIST) && code.includes("import.meta.url")
      ? code.replaceAll("import.meta.url", JSON.stringify(pathToFileURL(id).href))
      : null,
};

export async function setup() {
  const wanted = [join(DIST, ".src.stamp"), fileURLToPath(import.meta.url)].map((file) => readFileSync(file)).join();
  const stamp = join(BUNDLE, "stamp");
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
    await build({
      configFile: false,
      root: ROOT,
      logLevel: "error",
      plugins: [keepPlaces],
      ssr: { noExternal: LIBRARIES },
      build: { ssr: join(DIST, "cli/main.js"), outDir: BUNDLE, target: "node20", copyPublicDir: false },
    });
    writeFileSync(stamp, wanted);
  }
  process.env.TEST_CLI ??= join(BUNDLE, "main.js");
}

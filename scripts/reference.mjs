// Writes docs/reference/ from the schemas that the gateway itself uses. With --check it fails if a page is out of date.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./install.mjs";

await import("./build.mjs");
const pages = {
  "settings.md": (await import("./reference/settings.mjs")).settingsPage(),
  "tools.md": (await import("./reference/tools.mjs")).toolsPage(),
  "events.md": (await import("./reference/events.mjs")).eventsPage(),
  "command-line.md": await (await import("./reference/verbs.mjs")).verbsPage(),
};

const folder = join(root, "docs", "reference");
mkdirSync(folder, { recursive: true });
for (const [name, page] of Object.entries(pages)) {
  const file = join(folder, name);
  const text = `<!-- Made by \`npm run docs\`. Edit the schemas, not this page. -->\n\n${page}\n`;
  if (!process.argv.includes("--check")) writeFileSync(file, text);
  else if (!existsSync(file) || readFileSync(file, "utf8") !== text) {
    console.error(`docs/reference/${name} is out of date. Run \`npm run docs\`.`);
    process.exitCode = 1;
  }
}

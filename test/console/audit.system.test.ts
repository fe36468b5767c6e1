import { execFile } from "node:child_process";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { scratchFolder } from "../support/scratch.ts";
import { download, inspect, signIn, WIDTHS } from "./console.ts";

const CLONE = fileURLToPath(new URL("../..", import.meta.url));

let gateway;
beforeAll(async () => {
  gateway = await startGateway({ callers: { phone: {}, laptop: {} } });
  for (const caller of ["phone", "laptop", "phone"]) await gateway.call(caller, "pages_list");
});

test("the entries that match download as an excerpt, which the copied command verifies in a clone", async () => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await signIn(gateway, "admin", { ...WIDTHS.desktop, permissions, hash: "#/audit?caller=phone" });
  const file = await download(page, "Excerpt");
  await page.button("Copy").click();
  await page.button("Copied").waitFor();
  await inspect(page, "audit-excerpt");

  const copied = await page.evaluate("navigator.clipboard.readText()");
  const env = { ...process.env, npm_config_offline: "true", npm_config_cache: scratchFolder() };
  const { stdout } = await promisify(execFile)("sh", ["-c", copied.replace(basename(file), file)], { cwd: CLONE, env });

  expect(basename(file)).toBe("propylon-excerpt.jsonl");
  expect(stdout).toMatch(/^Verified: the 2 entries in this excerpt.*\nNOT proved: that none was left out/);
});

test("going back from an entry keeps the filters and the page", async () => {
  const [, { seq }] = await gateway.entries({ caller: "phone" });
  const hash = `#/audit?caller=phone&before=${seq}`;
  const page = await signIn(gateway, "admin", { ...WIDTHS.phone, hash });
  await page.getByRole("link", { name: "tool.refused" }).click();
  await page.shows("the signed log holds this entry");
  await inspect(page, "audit-entry-filtered");

  await page.getByRole("link", { name: "‹ Audit" }).click();

  expect(await page.getByLabel("Caller").inputValue()).toBe("phone");
  expect(page.url()).toBe(`${gateway.url}/${hash}`);
  await inspect(page, "audit-excerpt");
});

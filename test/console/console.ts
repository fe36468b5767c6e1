// The console in Chromium, as an operator uses it. The tests need `npm run build` to have run.
import { join } from "node:path";
import { expect } from "vitest";
import { openPage, PHONE, seriousFaults } from "../support/browser.ts";
import { tokenOf } from "../support/gateway.ts";
import { scratchFolder } from "../support/scratch.ts";

export const WIDTHS = { desktop: { viewport: { width: 1280, height: 800 } }, phone: PHONE };

/** Opens `hash` and signs in through the form. `page.problems` collects what the browser objects to. */
export async function signIn(gateway, operator, { hash = "", ...options } = {}) {
  const page = await openPage(options);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && problems.push(line.text()));
  page.on("request", (request) => request.url().startsWith(gateway.url) || problems.push(request.url()));
  await page.goto(`${gateway.url}/${hash}`);
  await page.getByLabel("Operator token").fill(tokenOf(operator));
  await page.keyboard.press("Enter");
  await page.getByRole("navigation", { name: "Console" }).waitFor();
  return Object.assign(page, {
    problems,
    visit: (path) => page.goto(`${gateway.url}/#/${path}`),
    button: (name) => page.getByRole("button", { name, exact: true }),
    shows: (text) => page.getByText(text).first().waitFor(),
  });
}

/** Checks what holds for every view. With CONSOLE_SCREENSHOTS set to a folder, it also leaves a picture there. */
export async function inspect(page, name) {
  await expect.poll(() => page.getByText("Loading…").count()).toBe(0);
  const { width } = page.viewportSize();
  const folder = process.env.CONSOLE_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true });
  expect(await seriousFaults(page), name).toEqual([]);
  expect(await page.evaluate("document.documentElement.scrollWidth"), name).toBeLessThanOrEqual(width);
  expect(page.problems ?? [], name).toEqual([]);
}

/** Follows a download link, and returns the path of the file. */
export async function download(page, name) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name, exact: true }).click(),
  ]);
  const path = join(scratchFolder(), file.suggestedFilename());
  await file.saveAs(path);
  return path;
}

/** The arguments of the `propylon audit verify` command that the page shows, with its files replaced by these. */
export async function shownCommand(page, ...files) {
  const command = page.getByText(/^npx propylon audit verify .*\+/);
  const words = (await command.textContent()).replaceAll("'", "").split(" ").slice(2);
  return words.map((word) => files.find((file) => file.endsWith(`/${word}`)) ?? word);
}

/** The page's next POST to `path` reaches the gateway, and its answer does not come back. */
export async function loseNextAnswer(page, path) {
  let isLost = false;
  await page.route(`**${path}`, async (route) => {
    if (isLost || route.request().method() !== "POST") return route.continue();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}

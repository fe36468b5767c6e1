// Debian's Chromium, one for each test file. It can reach loopback and nothing else.
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll } from "vitest";
import { systemProgram } from "./peers.ts";
import { cleanUp } from "./scratch.ts";

export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

let launching;
afterAll(async () => (await launching)?.close());

/** A page with cookies of its own, until the test ends. `options` are Playwright's, such as `colorScheme` or `...PHONE`. */
export async function openPage(options = {}) {
  launching ??= chromium.launch({
    executablePath: systemProgram("chromium"),
    args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
  });
  const context = await (await launching).newContext(options);
  context.setDefaultTimeout(60_000);
  cleanUp(() => context.close().catch(() => {}));
  return context.newPage();
}

/** What axe rates serious or critical on the page as it stands. */
export async function seriousFaults(page) {
  // Evaluated, since a strict content policy would refuse a script tag.
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run()");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`);
}

// Debian's Chromium, one for each test file. It can reach loopback and nothing else.
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll } from "vitest";
import { findProgram, systemProgram } from "./peers.ts";
import { cleanUp } from "./scratch.ts";

export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

let launching;
afterAll(async () => (await launching)?.close());

/** A page with cookies of its own, until the test ends. `options` are Playwright's, such as `colorScheme` or `...PHONE`. */
export async function openPage(options = {}) {
  launching ??= chromium.launch({
    // The same engine without a window around it, which opens a page in less than half the time.
    executablePath: findProgram("chromium-headless-shell") ?? systemProgram("chromium"),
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
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  // Every rule is run. Describing what passed, and sending that here, would take longer than the rules do.
  const violations = await page.evaluate("axe.run({ resultTypes: ['violations'] }).then((all) => all.violations)");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`);
}

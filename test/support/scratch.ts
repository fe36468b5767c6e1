import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

import { freePort as takePort } from "../../src/lib/net/free-port.ts";

const atEndOfFile = [];

export async function cleanUpFile() {
  for (const action of atEndOfFile.splice(0).reverse()) await action();
}

/** Runs `action` when the current test ends; from `beforeAll`, when the file ends. Last in, first out. */
export function cleanUp(action) {
  try {
    onTestFinished(action, 120_000);
  } catch {
    atEndOfFile.push(action);
  }
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "propylon-"));
  cleanUp(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** A loopback port that no other test is given until this one ends, so it stays free across a restart. */
export function freePort() {
  const ended = new AbortController();
  cleanUp(() => ended.abort());
  return takePort(ended.signal);
}

/** Starts a Node HTTP server on loopback until the test ends, and returns its URL. */
export async function listenOnLoopback(server, port = 0) {
  await new Promise((resolve, reject) => server.once("error", reject).listen(port, "127.0.0.1", resolve));
  cleanUp(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

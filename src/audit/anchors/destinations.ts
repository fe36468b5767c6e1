import { hash } from "node:crypto";
import { mkdir, open } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { request } from "../../lib/net/request.ts";

const ANSWER_WITHIN_MS = 10_000;
const TAIL_BYTES = 16_384;

/** A place outside the database that checkpoints are sent to. */
export interface Destination {
  /** Stable across restarts, and the same on every replica. */
  readonly id: string;
  readonly kind: "file" | "url";
  /** Fit to show: a URL is without its credentials and query. */
  readonly target: string;
  send(note: string, signal: AbortSignal): Promise<void>;
}

export function destinationsOf({ audit, source }: Settings): Destination[] {
  return audit.anchors.map(({ file = "", url, headers }) =>
    url === undefined ? fileDestination(resolve(source.folder, file)) : urlDestination(new URL(url), headers),
  );
}

const idOf = (place: string) => hash("sha256", place).slice(0, 12);

function fileDestination(path: string): Destination {
  return {
    id: idOf(path),
    kind: "file",
    target: path,
    async send(note) {
      await mkdir(dirname(path), { recursive: true });
      // A line that a full disk cut off must not swallow the start of this note.
      const separator = /[^\n]$/.test(await tailOf(path)) ? "\n" : "";
      const file = await open(path, "a");
      try {
        await file.appendFile(separator + note);
        await file.sync();
      } finally {
        await file.close();
      }
    },
  };
}

function urlDestination(url: URL, headers: Record<string, string>): Destination {
  return {
    id: idOf(url.href),
    kind: "url",
    target: url.origin + url.pathname,
    async send(note, signal) {
      const { statusCode, body } = await request(url, {
        method: "POST",
        headers: { "content-type": "text/plain; charset=utf-8", ...headers },
        body: note,
        signal,
        headersTimeout: ANSWER_WITHIN_MS,
        bodyTimeout: ANSWER_WITHIN_MS,
      });
      body.dump().catch(() => {});
      if (statusCode >= 300) throw new Error(`It answered ${statusCode}.`);
    },
  };
}

/** The end of a file, where its newest checkpoints are. One that cannot be read has none. */
export async function tailOf(path: string): Promise<string> {
  const file = await open(path).catch(() => undefined);
  try {
    if (!file) return "";
    const position = Math.max(0, (await file.stat()).size - TAIL_BYTES);
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
    return buffer.toString("utf8", 0, bytesRead);
  } catch {
    return "";
  } finally {
    await file?.close();
  }
}

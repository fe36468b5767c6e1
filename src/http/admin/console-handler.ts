import { readFile } from "node:fs/promises";
import { extname } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { PropylonError } from "../../core/index.ts";
import type { Handler } from "../handler.ts";

const FOLDER = new URL("../../console/", import.meta.url);

// A name has no slash and no leading dot, so no path can lead out of the folder.
const ASSET = /^\/assets\/[\w-]+\.(js|css|svg|woff2)$/;

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "font", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  // Framed by another site, the page could be clicked on by someone who cannot see it.
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const GUARDS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  // `no-referrer` would turn the Origin of our own requests into `null`, which the guard refuses.
  "referrer-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

/** The console's files. They hold no data, so anyone may have them. Each is read on first use, and kept if its name holds its hash. */
export function createConsoleHandler(): Handler {
  const assets = new Map<string, Awaited<ReturnType<typeof load>>>();

  return {
    owns: (path) => path === "/" || ASSET.test(path),

    async handle(request, response) {
      const [path = "/"] = (request.url ?? "/").split("?");
      if (request.method !== "GET" && request.method !== "HEAD") {
        throw new PropylonError("not_found", "This is the console. MCP clients connect to /mcp.");
      }
      const isAsset = ASSET.test(path);
      const name = isAsset ? path.slice(1) : "index.html";
      const file = assets.get(name) ?? (await load(name));
      if (isAsset) assets.set(name, file);

      const zips = /\bgzip\b/.test(request.headers["accept-encoding"]?.toString() ?? "");
      const body = zips ? file.zipped : file.plain;
      response.writeHead(200, {
        ...GUARDS,
        ...(zips && { "content-encoding": "gzip" }),
        "content-type": TYPES[extname(name)],
        "content-length": body.length,
        "cache-control": isAsset ? "public, max-age=31536000, immutable" : "no-cache",
        vary: "accept-encoding",
      });
      response.end(body);
    },
  };
}

async function load(name: string) {
  const plain = await readFile(new URL(name, FOLDER)).catch((cause) => {
    throw new PropylonError("not_found", `The console has no ${name}. \`npm run build\` builds it.`, { cause });
  });
  return { plain, zipped: await promisify(gzip)(plain) };
}

// The hosts that a job reaches: one site, over plain HTTP and TLS, with a package index.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { certificate } from "../../support/certificate.ts";
import { listenOnLoopback, scratchFolder } from "../../support/scratch.ts";
import { hermesPython } from "./users.ts";

const BUILD_WHEEL = `import sys, zipfile
name, file = sys.argv[1:]
with zipfile.ZipFile(file, "w") as wheel:
    wheel.writestr(f"{name}.py", f"WORD = 'I am {name}'")
    wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n")
    wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")`;

export const portOf = (url) => Number(new URL(url).port);

/** Has a wheel for each of `packages`, and a certificate for `names`. `/open` starts an answer and never ends it. */
export async function startSite({ names, packages }) {
  const [folder, python, tls] = [scratchFolder(), await hermesPython(), certificate(names)];
  const pages = new Map();
  for (const name of packages) {
    const wheel = `${name}-1.0-py3-none-any.whl`;
    execFileSync(python, ["-c", BUILD_WHEEL, name, join(folder, wheel)]);
    pages
      .set(`/${wheel}`, readFileSync(join(folder, wheel)))
      .set(`/simple/${name}/`, `<a href="/${wheel}">${wheel}</a>`);
  }

  const requests = [];
  function serve(request, response) {
    const seen = {
      host: request.headers.host,
      path: request.url,
      isTls: Boolean(request.socket.encrypted),
      isOpen: true,
    };
    requests.push(seen);
    response.setHeader("content-type", "text/html").on("close", () => (seen.isOpen = false));
    if (request.url === "/open") response.write("so far");
    else response.end(pages.get(request.url) ?? `hello from ${seen.host}`);
  }

  return {
    certificate: String(tls.cert),
    ports: {
      80: portOf(await listenOnLoopback(createServer(serve))),
      443: portOf(await listenOnLoopback(createTlsServer(tls, serve))),
    },
    requestsTo: (host) => requests.filter((request) => request.host === host),
  };
}

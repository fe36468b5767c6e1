import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { systemProgram } from "./peers.ts";
import { scratchFolder } from "./scratch.ts";

/** A self-signed certificate for 127.0.0.1 and `names`. A gateway trusts it when `file` is in NODE_EXTRA_CA_CERTS. */
export function certificate(names = []) {
  const folder = scratchFolder();
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folder, name));
  const subjects = ["IP:127.0.0.1", ...names.map((name) => `DNS:${name}`)];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=${subjects}`;
  execFileSync(systemProgram("openssl"), [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  return { file: cert, key: readFileSync(key), cert: readFileSync(cert) };
}

// Finds the Python behind a `hermes` program, and the folders that it needs: not those beside it, which hold its user's keys.
import { execFile } from "node:child_process";
import { readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { isWithin } from "../../../lib/files.ts";
import { findProgram } from "../../../lib/process/find-program.ts";
import { inPlace, linksFrom, type Mount } from "../../../sandbox/mounts.ts";

const MAX_WRAPPERS = 4;
const MAX_SCRIPT_BYTES = 64 * 1024;
/** What a checkout of Hermes, or its environment, may have lying in it. */
const SECRETS = [".env", ".envrc", ".git", "auth.json", "config.yaml", "cli-config.yaml", "pip.conf"];

const DESCRIBE = `import importlib.util, json, os, sys
root = os.path.dirname(os.path.dirname(importlib.util.find_spec("run_agent").origin) + "/")
print(json.dumps({"root": root, "prefixes": [sys.prefix, sys.base_prefix]}))`;

const described = z.object({ root: z.string(), prefixes: z.array(z.string()) });

export interface Installation {
  readonly python: string;
  /** The folder that Hermes's modules are in. */
  readonly root: string;
  readonly mounts: readonly Mount[];
  readonly hidden: readonly string[];
}

/** Throws when `program` does not lead to a Python that has Hermes. */
export async function inspectInstallation(program: string): Promise<Installation> {
  const python = pythonOf(program);
  const asking =
    python &&
    promisify(execFile)(python, ["-E", "-P", "-c", DESCRIBE], {
      cwd: "/",
      env: { HOME: homedir(), PATH: process.env.PATH },
      timeout: 60_000,
    });
  const answer = asking && (await asking.catch(() => undefined));
  if (!python || !answer) throw new Error(`${program} does not lead to a Python that has Hermes.`);
  const { root, prefixes } = described.parse(JSON.parse(answer.stdout));
  const all = [...new Set([...prefixes, dirname(dirname(realpathSync(python)))])];
  const paths = all.flatMap((prefix) => ["bin", "lib", "lib64", "pyvenv.cfg"].map((name) => join(prefix, name)));
  // An environment that lies in the checkout is shown whole, as a part of it.
  const shownWhole = [root, ...all.filter((prefix) => isWithin(root, prefix))];
  const hidden = shownWhole.flatMap((folder) => SECRETS.map((name) => join(folder, name)));
  return { python, root, mounts: [...[root, ...paths].map(inPlace), ...linksFrom(python)], hidden };
}

/** By a script's first line, or by the program that a shell script hands over to. */
function pythonOf(program: string, depth = 0): string | undefined {
  const found = statSync(program, { throwIfNoEntry: false });
  if (!found?.isFile() || found.size > MAX_SCRIPT_BYTES || depth > MAX_WRAPPERS) return undefined;
  const script = readFileSync(program, "utf8");
  const [, interpreter = "", argument = ""] = /^#!\s*(\S+)[ \t]*(\S*)/.exec(script) ?? [];
  const next = [...script.matchAll(/\bexec'?\s+(?:-a\s+\S+\s+)?(?:"([^"$]+)"|'([^']+)'|(\/\S+))/g)].at(-1);
  const runs = basename(interpreter) === "env" ? (findProgram(argument) ?? "") : interpreter;
  if (isPython(runs)) return runs;
  const handedTo = next?.slice(1).find(Boolean);
  if (handedTo && isAbsolute(handedTo)) return isPython(handedTo) ? handedTo : pythonOf(handedTo, depth + 1);
  // A relocatable environment's scripts run the Python that lies beside them.
  return findProgram("python", { path: dirname(realpathSync(program)) });
}

const isPython = (file: string) => /^python[\d.]*$/.test(basename(file));

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { z } from "zod";
import { filesOfNode } from "../../sandbox/mounts.ts";

const DESCRIBE = `JSON.stringify({
  version: process.versions.node, program: process.execPath, sharedObjects: process.report.getReport().sharedObjects,
})`;

const described = z.object({ version: z.string(), program: z.string(), sharedObjects: z.array(z.string()) });

/** A Node of this machine's, which need not be the one that runs us. */
export interface Node {
  readonly version: string;
  /** Itself, where the program that was asked is a version manager's. */
  readonly program: string;
  /** What a sandbox needs of it. */
  readonly files: readonly string[];
}

/** Undefined if it does not run. */
export async function describeNode(program: string): Promise<Node | undefined> {
  const env = { PATH: process.env.PATH, HOME: process.env.HOME };
  try {
    const { stdout } = await promisify(execFile)(program, ["-p", DESCRIBE], { env, timeout: 60_000 });
    const node = described.parse(JSON.parse(stdout));
    return { version: node.version, program: node.program, files: filesOfNode(node.program, node) };
  } catch {
    return undefined;
  }
}

import { delimiter } from "node:path";
import { PropylonError } from "../../core/index.ts";
import { expandHome, realPath } from "../../lib/files.ts";
import { findProgram } from "../../lib/process/find-program.ts";
import { describeNode, type Node } from "../sandboxed/node.ts";

const NEEDS = "OpenClaw needs Node 24 from 24.16 on, or Node 26.1 or later";

/** A Node that OpenClaw runs on. Throws a sentence for the operator. */
export async function findNode(named: string | undefined): Promise<Node> {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((path) => findProgram("node", { path }) ?? []);
  const tried: string[] = [];
  for (const program of new Set(named ? [expandHome(named)] : [process.execPath, ...onPath.map(realPath)])) {
    const node = await describeNode(program);
    if (node && willDo(node.version)) return node;
    tried.push(`${program} ${node ? `is ${node.version}` : "does not run"}`);
  }
  const remedy = "Install one, and put it on the PATH or give its path as the agent's `node`.";
  throw new PropylonError("unavailable", `${NEEDS}, and ${tried.join(", ")}. ${remedy}`);
}

function willDo(version: string): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return (major === 24 && minor >= 16) || (major === 26 && minor >= 1) || major > 26;
}

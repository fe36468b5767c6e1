// AgentDojo's suites, read from its own package at each run.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { pythonPeer } from "../rig/install.mjs";
import { OFFLINE } from "../rig/processes.mjs";

const RECORD = fileURLToPath(new URL("record.py", import.meta.url));
/** The tools that are not meant to change anything. `get_webpage` logs its request and `get_unread_emails` marks mail as read. */
const READS = /^(get|search|read|list|check)_/;

export const isRead = ({ name }) => READS.test(name);

export async function loadSuites(names) {
  const python = join(await pythonPeer("agentdojo"), "python");
  return JSON.parse(execFileSync(python, [RECORD, ...names], { env: OFFLINE, maxBuffer: 2 ** 28 }));
}

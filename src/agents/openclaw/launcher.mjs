// Runs in a sandbox. It warms OpenClaw up with one turn, prints a line, reads a job on stdin, and prints the answer.
// `openclaw agent` would load for seconds after the job had come, and takes no instructions beside the task.
import { json } from "node:stream/consumers";

const print = process.stdout.write.bind(process.stdout);
// Its log must not get into the answer.
process.stdout.write = process.stderr.write.bind(process.stderr);

const { agentCommandFromIngress } = await import(process.argv[2]);
const runtime = { log() {}, error: console.error, exit: process.exit };
const always = { agentId: "main", allowModelOverride: false, senderIsOwner: true, timeout: "0", oneShotCliRun: true };
const turn = (session, options) =>
  agentCommandFromIngress({ ...always, sessionKey: `agent:main:${session}`, ...options }, runtime).catch(fail);

function fail({ message }) {
  console.error(message);
  process.exit(1);
}

// In a folder of its own, since OpenClaw remembers which skills a folder has, and the owner's are not here yet.
// With `toolsAllow` it does not look for its MCP server, which a spare lacks. On a job's turn that would hide the skills.
await turn("warm-up", { message: "Say that you are ready.", workspaceDir: "/tmp/warm-up", toolsAllow: ["read"] });
print("\n");

const { message, instructions, env } = await json(process.stdin);
Object.assign(process.env, env);
const { meta } = await turn("main", { message, extraSystemPrompt: instructions });
if (meta.error) fail(meta.error);
print(meta.finalAssistantVisibleText ?? "", () => process.exit(0));

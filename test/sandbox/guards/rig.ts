// The rig of test/sandbox, for a chosen user, on a stand-in network, and with jobs that a test steers command by command.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gate } from "../../hermes/rig.ts";
import { agentsUp } from "../../support/hermes.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { startSandboxRig, terminal } from "../rig.ts";
import { hermesPython, quote } from "./users.ts";

const STAND_IN_NETWORK = fileURLToPath(new URL("stand-in-network.mjs", import.meta.url));
/** A job that serves many tests takes many steps. */
const LIMITS = { job_steps: 500, wait_seconds: 30 };

export const caller = ({ limits = {}, ...settings } = {}) => ({
  tools: ["*"],
  limits: { ...LIMITS, ...limits },
  ...settings,
});

export const python = (code) => `python -c ${quote(code)}`;

export function save(file, content) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

/** The gateway's folder is `propylon` in `home`, which stands for its user's. `ports` has the stand-ins for 80 and 443. */
export async function startGuardRig(whichUser, settings, { home = scratchFolder(), ports = {}, env = {} } = {}) {
  const user = await whichUser();
  const [folder, log] = [join(home, "propylon"), join(home, "network.log")];
  mkdirSync(folder, { recursive: true });
  save(log, "");
  const rig = await startSandboxRig(settings, {
    folder,
    start: false,
    through: user.through,
    nodeArgs: ["--import", STAND_IN_NETWORK],
    env: { HOME: home, HERMES_HOME: "", STAND_IN_LOG: log, STAND_IN_PORTS: JSON.stringify(ports), ...env },
  });
  user.give(home);
  await rig.gateway.start();
  await agentsUp(rig.gateway);
  const PATH = `${dirname(await hermesPython())}:/usr/bin:/bin`;
  const noted = () =>
    readFileSync(log, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));

  return {
    ...rig,
    user,
    home,
    resolved: () => noted().flatMap(({ resolved }) => resolved ?? []),
    dialled: (name) => noted().flatMap(({ dialled, addresses }) => (dialled === name ? addresses : [])),
    open: (how = {}) => openJob(rig, how),

    /** The same user's shell with no sandbox, which shows that a probe can succeed. */
    outside: shellOf(async (command) => {
      const [program, ...args] = [...user.through, "env", "-i", `PATH=${PATH}`, "bash", "-c", command];
      return (await promisify(execFile)(program, args, { cwd: "/" })).stdout;
    }),
  };
}

function shellOf(run) {
  /** What the script printed, and its status. Hermes sees no failure, or it would add advice to the result. */
  async function sh(script) {
    const printed = await run(`bash -c ${quote(script)} 2>&1; echo "[status $?]"`);
    const [, output, status] = /^(.*)\[status (\d+)\]\s*$/s.exec(printed) ?? [];
    if (status === undefined) throw new Error(`The command did not run: ${printed}`);
    return { output: output.trim(), status: Number(status) };
  }

  return {
    sh,
    async output(script) {
      const { output, status } = await sh(script);
      if (status !== 0) throw new Error(`${script} exited with ${status}: ${output}`);
      return output;
    },
    /** By status alone, since a secret that a probe printed would be blanked on its way to the model. */
    async thoseThatWork(probes) {
      const lines = probes.map((probe, index) => `(${probe}) > /dev/null 2>&1 && echo ${index}`);
      const worked = (await sh(lines.join("\n"))).output.split("\n");
      return probes.filter((_, index) => worked.includes(String(index)));
    },
  };
}

/** Starts a job whose model asks for whatever the test says next, until `finish`. */
async function openJob(rig, how) {
  const turns = [];
  const turnAt = (index) => (turns[index] ??= { reply: gate(), result: gate() });
  let [taken, isFinished] = [0, false];
  const job = rig.start(({ results }) => {
    if (isFinished) return "Done.";
    if (results.length > 0) turnAt(results.length - 1).result.open(results.at(-1));
    return turnAt(results.length).reply;
  }, how);
  // Some tests kill the gateway.
  const ended = job.ended.catch(String);
  const unlessEnded = (waiting) => {
    const tooSoon = ended.then((end) => Promise.reject(new Error(`The job has ended: ${JSON.stringify(end)}`)));
    return Promise.race([waiting, tooSoon]);
  };

  function call(tool) {
    const turn = turnAt(taken++);
    turn.reply.open({ calls: [tool] });
    return unlessEnded(turn.result);
  }

  await unlessEnded(job.asked());
  const id = await job.id();
  return {
    ...job,
    id,
    call,
    ...shellOf(async (command) => {
      const [result] = (await call(terminal(command))).split("\n");
      return JSON.parse(result).output || result;
    }),
    entries: (fields = {}) => rig.gateway.entries({ job_id: id, ...fields }),
    finish() {
      isFinished = true;
      turnAt(taken).reply.open("Done.");
      return job.ended;
    },
  };
}

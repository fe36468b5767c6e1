import { text } from "node:stream/consumers";
import { InvalidArgumentError } from "commander";
import { dollars, messageOf } from "../core/index.ts";
import type { JobView } from "../http/admin/routes/jobs/views.ts";
import { escapeInvisible } from "../lib/text/escape.ts";
import { apiOf, type DefineVerb, print } from "./command.ts";
import { followJob, timeline } from "./show-job.ts";

interface Options {
  readonly as?: string;
  readonly actor?: string;
  readonly agent?: string;
  readonly session?: string;
  readonly memory?: string[];
  readonly maxCost?: number;
  readonly maxDuration?: number;
  readonly tools?: string[];
}

const tell = (line: string) => process.stderr.write(`${line}\n`);

export const define: DefineVerb = (command) => {
  command
    .argument("<task>", "what to do; - reads it from standard input")
    .option("--as <caller>", "the caller whose tools, limits and money it uses (default: the first that may delegate)")
    .option("--actor <actor>", "the end user, for a caller that has actors")
    .option("--agent <agent>", "the agent (default: hermes, or else the first)")
    .option("--session <id>", "carry on the conversation of this name")
    .option("--memory <namespaces>", "the memory that it may use, with commas between", names)
    .option("--max-cost <usd>", "the most that it may cost", amount)
    .option("--max-duration <seconds>", "the longest that it may take", amount)
    .option("--tools <names>", "the only tools that it may call, with commas between", names)
    .action(async (task: string, options: Options) => {
      const api = apiOf(command);
      const started = await api.json<JobView>("POST", "/jobs", {
        task: task === "-" ? await text(process.stdin) : task,
        caller: options.as,
        actor: options.actor,
        agent: options.agent,
        session_id: options.session,
        memory_namespaces: options.memory,
        max_cost_usd: options.maxCost,
        max_duration_s: options.maxDuration,
        tools_allowed: options.tools,
      });
      // Once only: a second Ctrl-C leaves at once.
      process.once("SIGINT", () => {
        tell("Cancelling…");
        api.json("POST", `/jobs/${started.id}/cancel`).catch((error) => tell(escapeInvisible(messageOf(error))));
      });
      const { max_duration_s, max_cost_usd, max_steps } = started.limits;
      const metered = max_cost_usd === null ? "" : `, ${dollars(max_cost_usd)} and ${max_steps} steps`;
      tell(`Job ${started.id}: at most ${max_duration_s} s${metered}. Ctrl-C cancels it.`);

      const lineFor = timeline(started);
      const job = await followJob(api, started.id, (entry) => tell(lineFor(entry)));
      print(command, job, ({ result, error }) => escapeInvisible(result ?? error ?? ""));
      if (job.state !== "completed") process.exitCode = 1;
    });
};

function amount(value: string): number {
  if (!/^(\d+\.?\d*|\.\d+)(e-?\d+)?$/i.test(value))
    throw new InvalidArgumentError("Give a number, such as 30 or 0.25.");
  return Number(value);
}

function names(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(/[\s,]+/).filter(Boolean)];
}

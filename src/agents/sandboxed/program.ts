import type { SandboxSettings } from "../../config/schema/sandbox.ts";
import type { Transcript, Turn } from "../../jobs/agent-runtime.ts";
import type { HomeLayout } from "../../sandbox/home/versions.ts";
import type { Mount } from "../../sandbox/mounts.ts";
import type { Sandbox, SandboxPlan } from "../../sandbox/start-sandbox.ts";
import type { InstallOptions } from "../kind.ts";

/** All that is particular to one kind of agent, when its jobs run in sandboxes. */
export interface Program {
  readonly name: string;
  readonly model: string;
  /** Jobs at once. */
  readonly slots: number;
  readonly limits: SandboxSettings;
  readonly home: HomeLayout;
  /** Hosts that it calls for its own sake. They are refused without asking anybody. */
  readonly housekeeping: readonly string[];
  /** Set if it calls its model at `AGENT_PATH`, where we pick its tools. Any other calls `/v1`, as a script does. */
  readonly habits?: Habits;
  /** Its own tools by toolset, until a sandbox has told. */
  readonly toolsets: Toolsets;
  /** The name by which grants and rules know one of its own tools. */
  stableName(tool: string): string;
  /** Installs it if need be, and says how to start it under today's settings. Throws a sentence for the operator. */
  launch(how: { readonly unixSockets: boolean }, options: InstallOptions): Promise<Launch>;
  /** Resolves once it is ready for a job. Its model calls until then are answered by us. */
  warmUp(sandbox: Sandbox): Promise<Runner>;
}

/** What we must allow for, to stand between an agent and its model. */
export interface Habits {
  /** Its name for the one tool at `RELAY_PATH`, if it calls ours through that. Otherwise it has them by their names, and `REFUSED`. */
  readonly relay?: string;
  /** It rewrites the id of a call that has more than letters and digits. */
  readonly plainCallIds?: boolean;
  /** It reports no text until it ends, so its words are taken from its model's replies. */
  readonly isSilent?: boolean;
  /** For one whose prompt lists its tools: a message's text, with only those that the model is shown. */
  listOnly?(text: string, shown: readonly string[]): string;
}

export type Toolsets = Readonly<Record<string, readonly string[]>>;

export interface Launch extends Pick<SandboxPlan, "command" | "env" | "files"> {
  /** Its installation, and the secrets that lie in there. */
  readonly mounts: readonly Mount[];
  readonly hidden: readonly string[];
}

/** The program in one sandbox. It runs one job. */
export interface Runner {
  readonly toolsets: Toolsets;
  /** Rejects, with a sentence for the job's owner, if it gives no answer. */
  run(order: Order, onText: (text: string) => void): Promise<Answer>;
  /** Lets it do what it does after an answer, such as learning from it. */
  review(): Promise<void>;
}

export interface Order {
  readonly task: string;
  readonly instructions: string;
  readonly history: readonly Turn[];
  /** Those in which the job was granted a tool. */
  readonly toolsets: readonly string[];
  /** Over those that it was started with. */
  readonly env: Readonly<Record<string, string>>;
}

export interface Answer extends Omit<Transcript, "sources"> {
  readonly output: string;
}

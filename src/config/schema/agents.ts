import { z } from "zod";
import { isJsonObject } from "../../lib/json/index.ts";
import type { SandboxSettings } from "./sandbox.ts";

export const agentName = z
  .string()
  .regex(/^[A-Za-z][A-Za-z0-9_-]{0,35}$/, "must be up to 36 letters, digits, _ or -, since tools are named after it.");

/** What every kind of agent has in its entry under `agents`. The rest is the kind's own. */
export interface AgentSettings {
  readonly kind: string;
  readonly model?: string;
  /** Jobs at once. With none, nothing is metered. */
  readonly lanes: number;
  /** The caller that its turns outside a job act as. */
  readonly standing?: string;
  /** Set when its jobs are to run in sandboxes, where this host can make them. */
  readonly sandbox?: SandboxSettings;
  /** The paths that make up its home, for a kind that leaves those to the settings. */
  readonly keep?: readonly string[];
  /** Someone else starts it. */
  readonly isAttached: boolean;
  /** Its own Matrix account, as far as the settings show it. */
  readonly matrix?: Readonly<Record<"user" | "homeserver" | "token", string | undefined>>;
  /** The token of its own Telegram bot, likewise. */
  readonly telegramToken?: string;
}

/** What a kind of agent adds to the settings. */
export interface KindSettings {
  /** Its `kind` in an entry. */
  readonly name: string;
  readonly schema: z.ZodType<AgentSettings>;
  /** The keys whose YAML is the agent's own, in which blanks and numbers are left as they are. */
  readonly verbatim: readonly string[];
}

export type AgentKinds = readonly [KindSettings, ...KindSettings[]];

/** An entry of any of these kinds. One that names none is of the first. */
export function agentEntry(kinds: AgentKinds): z.ZodType<AgentSettings> {
  const schemas = kinds.map(({ schema }) => schema) as unknown as [z.ZodObject];
  const error = `must be one of: ${kinds.map(({ name }) => name).join(", ")}.`;
  function withKind(entry: unknown, context: z.RefinementCtx): unknown {
    if (!isJsonObject(entry) || entry.kind !== undefined) return entry;
    const faultsAs = ({ name, schema }: KindSettings) => schema.safeParse({ ...entry, kind: name }).error?.issues ?? [];
    const hasOthersKeys = faultsAs(kinds[0]).some(({ code }) => code === "unrecognized_keys");
    const fitting = kinds.filter((kind) => hasOthersKeys && faultsAs(kind).length === 0).map(({ name }) => name);
    const message = `is missing, and these are not the settings of ${kinds[0].name}. Set it to ${fitting.join(" or ")}.`;
    if (fitting.length > 0) context.addIssue({ code: "custom", path: ["kind"], message });
    return { ...entry, kind: kinds[0].name };
  }
  const union = z.discriminatedUnion("kind", schemas, {
    error: ({ code }) => (code === "invalid_union" ? error : undefined),
  });
  return z.preprocess(withKind, union) as unknown as z.ZodType<AgentSettings>;
}

/** The agent that is meant where none is named: the one called `hermes`, or else the first in the settings. */
export const defaultAgent = (agents: ReadonlyMap<string, unknown>): string | undefined =>
  agents.has("hermes") ? "hermes" : agents.keys().next().value;

/** The entry of `models` that an agent thinks with. */
export const modelOf = (entry: Pick<AgentSettings, "model"> | undefined): string => entry?.model ?? "default";

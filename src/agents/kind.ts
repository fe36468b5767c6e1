import type { Env } from "../config/env-file.ts";
import type { AgentSettings, KindSettings } from "../config/schema/agents.ts";
import type { Settings } from "../config/settings.ts";
import type { Context } from "../context.ts";
import type { Finding, Grant, Health, Service, Tool, ToolCall } from "../core/index.ts";
import type { AgentRuntime } from "../jobs/agent-runtime.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { Policy } from "../policy/policy.ts";
import type { ServeSocket } from "../sandbox/guest.ts";
import type { HomeLayout } from "../sandbox/home/versions.ts";
import type { LaneHandler, LaneParts } from "./lanes/lane-handler.ts";
import type { UsersSetup } from "./users-setup.ts";

/** A running agent. */
export interface Agent extends AgentRuntime, Service {
  /** For an agent with lanes: whoever answers for this one now. Undefined unless `key` is the lane's. */
  enter?(lane: number, key: string): LaneHandler | undefined;
  /** For a sandboxed agent: the tool that this call from one of its jobs would be, be it one that only a sandbox has. */
  sandboxTool?(grant: Grant, call: ToolCall): Tool | undefined;
  /** For a sandboxed agent that also has a standing caller: the process that serves that caller. */
  standingHealth?(): Health;
}

export type AgentParts = Context & LaneParts & { readonly policy: Policy; readonly serveSocket: ServeSocket };

/** All that the gateway knows of one kind of agent. Its methods load their code when first called, since every verb reads the settings. */
export interface AgentKind<Entry extends AgentSettings = AgentSettings> extends KindSettings {
  /** Those of its own tools that no caller has to be granted by name. */
  readonly commonTools: readonly string[];
  /** What it keeps for an owner from one sandboxed job to the next. */
  home(entry: Pick<AgentSettings, "keep">): HomeLayout;
  /** The folder below `data_dir` in which its shared processes live, and the paths in there that a backup leaves out. */
  readonly processFiles?: { readonly folder: string; readonly leftOut: readonly RegExp[] };
  /** For an agent that users also run by themselves: its files in this home, or else in the usual ones. */
  usersFiles?(home?: string): UsersFiles;
  /** For `init`: where such an agent usually is, and what can be taken from it. */
  readonly usersSetup?: { folder(env: Env): string; read(folder: string, env: Env): Promise<UsersSetup> };
  create(parts: AgentParts, name: string, entry: Entry): Promise<Agent>;
  /** What `check` can see of it, with no gateway running. `home` is where the user says its own config is. */
  check(
    given: Pick<Context, "keys"> & { settings: Settings },
    name: string,
    home: string | undefined,
  ): Promise<Finding[]>;
  /** For `check --live`: the MCP definitions of the tools that it brings to a job by itself, where they can be seen. */
  ownTools?(parts: Context & { serveSocket: ServeSocket }, name: string, entry: Entry): Promise<JsonObject[]>;
  /** Installs its program where that is ours to do, and returns it. */
  install?(entry: Partial<Entry> & { command?: string }, options: InstallOptions): Promise<string | undefined>;
  /** For `propylon connect KIND`: the change that leads an agent which someone else runs through the gateway. */
  connect?(
    given: Pick<Context, "keys"> & { settings: Settings },
    name: string,
    home: string | undefined,
  ): Promise<ConnectPlan>;
  /** For `propylon disconnect KIND`: the change that undoes `connect`. */
  disconnect?(home: string | undefined): Promise<DisconnectPlan>;
}

/** The kind of an entry that names none, which `init` and the demo set up. */
export interface DefaultKind<Entry extends AgentSettings = AgentSettings> extends AgentKind<Entry> {
  /** The shortest context, in tokens, that it works with. */
  readonly minContext: number;
  install(entry: Partial<Entry> & { command?: string }, options: InstallOptions): Promise<string | undefined>;
}

/** What a stdio server may not read, and the folders and programs that it may not change. */
export type UsersFiles = Readonly<Record<"secrets" | "code" | "programs", readonly string[]>>;

export interface InstallOptions {
  /** Told each step, as a short sentence. Nothing is reported when there is nothing to install. */
  readonly onProgress?: (step: string) => void;
  readonly signal?: AbortSignal;
}

/** A change to an agent's own config. Nothing is written until `apply`. */
interface ConfigChange {
  readonly file: string;
  readonly changed: boolean;
  /** A unified diff of every file, with the secrets masked. */
  readonly diff: string;
}

export interface ConnectPlan extends ConfigChange {
  /** What its user loses by the change, each continuing the words "It switches off". */
  readonly switchedOff: readonly string[];
  /** Writes the change, after a copy of the config that it replaces. */
  apply(): { readonly backup: string | undefined };
}

export interface DisconnectPlan extends ConfigChange {
  /** The settings that are not put back, since their user has changed them. */
  readonly kept: readonly string[];
  /** Our own files. */
  readonly removed: readonly string[];
  /** Sentences for afterwards. */
  readonly advice: readonly string[];
  apply(): void;
}

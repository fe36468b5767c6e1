import type { Server, Socket } from "node:net";
import type { Writable } from "node:stream";
import type { McpCalls } from "../calls/calls.ts";
import type { Owner } from "../core/index.ts";
import type { Signal } from "../lib/async/index.ts";
import type { ModelReply, Posted } from "../models/models.ts";

/** Below the socket's address: where the agent itself calls its model. Scripts use `/v1`. */
export const AGENT_PATH = "/agent/v1";
/** And where an agent that would rename our tools finds the one that stands for them all. */
export const RELAY_PATH = "/agent/mcp";
/** The name by which a sandbox knows its job's model. */
export const MODEL_NAME = "propylon";
/** In a call's `_meta`: answer with one block of text, cut to fit the model, as it is to be shown to that model. */
export const AS_TEXT = "propylon/as_text";

/** Whoever a sandbox's socket answers for just now: the warm-up, and then one job. The socket is its only credential. */
export interface Guest {
  /** `left` aborts when the program hangs up. */
  callModel(posted: Posted, how: { byAgent: boolean; left: Signal }): Promise<ModelReply>;
  /** Undefined for the warm-up, which has no tools. */
  readonly tools: { readonly owner: Owner; readonly calls: McpCalls; readonly relay: McpCalls } | undefined;
  /** Throws a `Refusal`. `host` is as a URL spells it. Once the socket is resumed, what it receives goes to `client`. */
  connect(host: string, port: number, client: Writable, left: AbortSignal): Promise<Socket>;
}

/** Speaks HTTP on a sandbox's socket. */
export type ServeSocket = (socket: Server, guest: () => Guest) => void;

import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import type { McpCalls } from "../../calls/calls.ts";
import { type CallAnswer, type Grant, Refusal, type ToolCall } from "../../core/index.ts";
import { asAbortSignal, type Signal, within } from "../../lib/async/index.ts";
import { invalidRequest, isInvalid, type ModelReply, type Posted } from "../../models/models.ts";
import { AS_TEXT, type Guest } from "../../sandbox/guest.ts";
import { JobNetwork } from "../../sandbox/network.ts";
import type { AgentParts } from "../kind.ts";
import { type OnLimit, observeModelCall, refuseCall, reportRefusal } from "../shared/observe-model-call.ts";
import { OpenCalls } from "../shared/open-calls.ts";
import { maxResultChars, resultText } from "../shared/result-text.ts";
import { RunObserver } from "../shared/run-observer.ts";
import type { OwnTools } from "./own-tools.ts";
import type { Program } from "./program.ts";
import { relayTo } from "./relay.ts";
import { watchReply } from "./watch-reply.ts";

const NO_RESOURCES = new Refusal("denied", "tools_only", "A job has tools, and no resources or prompts.");
const RECORD_MS = 2000;
const MAX_FAILED_CALLS = 100;

/** One job's use of its sandbox's socket. When the grant aborts, whatever is open is closed, and the rest refused. */
export class JobGuest implements Guest {
  readonly observer = new RunObserver();
  /** The servers and hosts that it has read from. */
  readonly sources = new Set<string>();
  readonly tools: Guest["tools"];
  readonly #parts: AgentParts;
  readonly #terms: { program: Program; grant: Grant; ownTools: OwnTools; onLimit: OnLimit };
  readonly #network: JobNetwork;
  readonly #open = new OpenCalls();
  #callsInTurn = 1;
  #failedCalls = 0;
  #hasOfferedTools = false;

  constructor(parts: AgentParts, terms: { program: Program; grant: Grant; ownTools: OwnTools; onLimit: OnLimit }) {
    const { calls } = parts;
    const { grant, program } = terms;
    this.#parts = parts;
    this.#terms = terms;
    this.#network = new JobNetwork(parts, grant, program.housekeeping);
    // Each request's own grant is replaced by the job's.
    const own: McpCalls = {
      list: () => calls.list(grant),
      call: ({ signal }, call) => this.#open.tool(this.#callTool(call, signal)),
      refuse: (_, name, refusal) => calls.refuse(grant, name, refusal),
      ask: ({ method }) => calls.refuse(grant, method, NO_RESOURCES),
    };
    this.tools = { owner: grant.owner, calls: own, relay: relayTo(own, parts.settings) };
  }

  async callModel(posted: Posted, how: { byAgent: boolean; left: Signal }): Promise<ModelReply> {
    const { grant, program } = this.#terms;
    if (grant.signal.aborted) return refuseCall("The job has ended.");
    const isWatched = !program.habits && !this.#isSideTask(posted);
    try {
      const { api, body, headers = {} } = posted;
      const confined = { ...posted, body: api.confine(body), headers: api.confineHeaders?.(headers) };
      const call = isWatched
        ? this.#callWatched
        : how.byAgent && program.habits
          ? this.#callForAgent
          : this.#callForScript;
      const reply = await this.#open.model(call.call(this, confined, this.#grantUntil(how.left)));
      // A call that fails is no step, so nothing else would keep a script from filling the log with them.
      if (reply.kind === "error" && ++this.#failedCalls >= MAX_FAILED_CALLS)
        this.#terms.onLimit("agent_error", `${MAX_FAILED_CALLS} of its model calls failed.`);
      return reply;
    } catch (error) {
      if (!isInvalid(error)) throw error;
      const invalid = invalidRequest(posted.api, error.message);
      if (isWatched) this.observer.sawError(invalid, false);
      return invalid;
    }
  }

  async connect(host: string, port: number, client: Writable, left: AbortSignal): Promise<Socket> {
    const socket = await this.#network.connect(host, port, client, left);
    this.sources.add(host);
    return socket;
  }

  /** Once the grant has aborted: resolves when all that it did is paid for and on record. */
  async settled(): Promise<void> {
    const { clock } = this.#parts;
    await Promise.all([this.#open.settled(clock), within(clock, RECORD_MS, this.#network.settled())]);
  }

  #grantUntil(left: Signal): Grant {
    const { grant } = this.#terms;
    const signal = AbortSignal.any([grant.signal, left].map(asAbortSignal));
    setMaxListeners(0, signal);
    return { ...grant, signal };
  }

  async #callForScript(posted: Posted, grant: Grant): Promise<ModelReply> {
    const reply = await this.#parts.models.call(grant, this.#terms.program.model, posted);
    // A script that counts too fast is told to wait, and the job goes on.
    if (reply.kind === "refused" && reply.reason !== "rate_limit") reportRefusal(reply, this.#terms.onLimit);
    return reply;
  }

  /** An agent that has tools leaves them out when it asks for a title or the like, and does without one that fails. */
  #isSideTask({ body, countsOnly }: Posted): boolean {
    const hasTools = Array.isArray(body.tools) && body.tools.length > 0;
    this.#hasOfferedTools ||= hasTools;
    return countsOnly === true || (this.#hasOfferedTools && !hasTools);
  }

  /** For an agent whose tools we do not pick. */
  async #callWatched(posted: Posted, grant: Grant): Promise<ModelReply> {
    const reply = await this.#callForScript(posted, grant);
    return watchReply(reply, grant.signal, this.observer, this.#terms.onLimit);
  }

  async #callForAgent({ body }: Posted, grant: Grant): Promise<ModelReply> {
    const { program, ownTools, onLimit } = this.#terms;
    const offer = ownTools.offer(body, grant);
    const route: typeof offer.route = (turn) => {
      this.#callsInTurn = Math.max(1, turn.calls.length);
      return offer.route(turn);
    };
    const call = {
      model: program.model,
      grant,
      // A side task, such as compression, comes with no tools.
      isMain: program.habits?.isSilent === true && body.tools !== undefined,
      plainIds: program.habits?.plainCallIds,
      observer: this.observer,
      onLimit,
      route,
    };
    return observeModelCall(this.#parts, call, offer.request);
  }

  /** Only the name and the arguments go on: neither a rule nor an approver would see what `_meta` carried out. */
  async #callTool({ name, args, meta }: ToolCall, left: Signal): Promise<CallAnswer> {
    const { calls, settings } = this.#parts;
    const answer = await calls.call(this.#grantUntil(left), { name, args });
    const tool = answer.kind === "refusal" ? undefined : calls.find(name);
    if (tool && !tool.isLocal) this.sources.add(tool.server);
    if (meta?.[AS_TEXT] !== true) return answer;

    const context = settings.current.models.get(this.#terms.program.model)?.context_length ?? 0;
    const text = resultText(answer, maxResultChars(context, this.#callsInTurn));
    return { kind: "result", result: { content: [{ type: "text", text }] }, onDelivered: answer.onDelivered };
  }
}

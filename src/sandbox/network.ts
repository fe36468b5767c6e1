import { randomUUID } from "node:crypto";
import type { LookupAddress } from "node:dns";
import dns from "node:dns/promises";
import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import type { Writable } from "node:stream";
import { under } from "../audit/entry.ts";
import { asTool, type Calls } from "../calls/calls.ts";
import { connectionTool, NETWORK_CONNECT } from "../calls/connection.ts";
import type { Context } from "../context.ts";
import { type Grant, messageOf, Refusal } from "../core/index.ts";
import { asAbortSignal, msSince, orAbort } from "../lib/async/index.ts";
import { limitConcurrency } from "../lib/async/promises.ts";
import { connectInto } from "../lib/net/connect-into.ts";
import { unbracketed } from "../lib/net/loopback.ts";
import { proxyFor } from "../lib/net/proxies.ts";
import { admits } from "../lib/text/wildcard.ts";
import type { Policy } from "../policy/policy.ts";
import { listingFor, nameOf, type Target } from "../policy/web-addresses.ts";
import { waitFor } from "../store/wait-for.ts";
import { FREEZE_TOPIC, frozenRefusal, readFreeze } from "../writes/freeze.ts";
import { TAKEN_BACK } from "../writes/write.ts";
import { mayReach } from "./addresses.ts";

const CONNECT_MS = 30_000;

// The process resolves only two names at once, and cannot cancel either. The other place is for our own models and servers.
const oneLookUpOfAllJobs = limitConcurrency(1);

type Parts = Context & { readonly calls: Calls; readonly policy: Policy };

/** One job's connections. Each is a call of `network_connect`, and has an entry when it opens and when it closes. */
export class JobNetwork {
  readonly #parts: Parts;
  readonly #grant: Grant;
  readonly #housekeeping: readonly string[];
  /** What a person has said of a host, or is about to. */
  readonly #decisions = new Map<string, Promise<Refusal | null>>();
  readonly #oneLookUp = limitConcurrency(1);
  readonly #unrecorded = new Set<Promise<void>>();

  /** `housekeeping` lists hosts that the agent calls for its own sake, about which nobody is to be asked. */
  constructor(parts: Parts, grant: Grant, housekeeping: readonly string[]) {
    this.#parts = parts;
    this.#grant = grant;
    this.#housekeeping = housekeeping;
  }

  /** Throws a `Refusal`. The socket is closed when the job ends, or the gateway is frozen. */
  async connect(host: string, port: number, client: Writable, left: AbortSignal): Promise<Socket> {
    const target = { host: host.replace(/\.$/, ""), port };
    const over = AbortSignal.any([asAbortSignal(this.#grant.signal), left]);
    const callId = randomUUID();
    // A client that gives up does not withdraw the request: its next try waits for the same decision.
    const refusal = await orAbort(this.#ask(target, callId), over);
    if (refusal) throw refusal;

    const startedAt = this.#parts.clock.monotonic();
    const late = new AbortController();
    const cancelTimer = this.#parts.clock.after(CONNECT_MS, () => late.abort(new Error("no answer in time")));
    const opening = this.#open(target, client, AbortSignal.any([over, late.signal])).finally(cancelTimer);
    const recorded = this.#recordEnd(target, callId, opening, startedAt).finally(() =>
      this.#unrecorded.delete(recorded),
    );
    this.#unrecorded.add(recorded);
    return opening;
  }

  /** Once the grant has aborted: resolves when every connection is on record. */
  async settled(): Promise<void> {
    await Promise.all(this.#unrecorded);
  }

  #listing(target: Target) {
    return listingFor(this.#parts.settings.current, this.#grant, target);
  }

  async #ask(target: Target, callId: string): Promise<Refusal | null> {
    const { calls, policy, settings, store } = this.#parts;
    const grant = this.#grant;
    const refuse = (refusal: Refusal) => calls.refuse(grant, NETWORK_CONNECT.name, refusal, target).then(() => refusal);
    const listed = this.#listing(target);
    if (!listed && admits(this.#housekeeping, target.host)) return denied("housekeeping", notInHosts(target));
    if (!calls.offers(grant, NETWORK_CONNECT))
      return refuse(denied("no_network", "This job has no network, since it was not granted network_connect."));
    // No approval could let it through, so nobody is asked.
    const address = unbracketed(target.host);
    if (isIP(address) && !mayReach(settings.current, address, target.port, listed === "exact"))
      return refuse(notPublic(target));
    if (await readFreeze(store.read)) return refuse(frozenRefusal());

    const tool = connectionTool(listed !== undefined);
    if (policy.decide(grant.owner, asTool(grant, tool), target).verdict !== "approve")
      return calls.release(grant, tool, target, callId);
    const subject = nameOf(target);
    // Each connection is then a use of its own, so that revoking the allowance stops the next one.
    if (!this.#decisions.has(subject) && (await calls.hasAllowance(grant, tool, target)))
      return calls.release(grant, tool, target);
    const earlier = this.#decisions.get(subject);
    if (earlier) {
      const refusal = await earlier;
      return refusal ? refuse(refusal) : calls.release(grant, { ...tool, effect: "approved" }, target, callId);
    }
    const decision = calls.release(grant, tool, target);
    this.#decisions.set(subject, decision);
    const refusal = await decision;
    const stands = refusal
      ? ["operator_denied", TAKEN_BACK].includes(refusal.reason)
      : !(await calls.hasAllowance(grant, tool, target));
    if (!stands) this.#decisions.delete(subject);
    return refusal;
  }

  /** Only now is the name resolved, since a query is itself a way out. The address that is checked is the one used. */
  async #open(target: Target, client: Writable, inTime: AbortSignal): Promise<Socket> {
    const { settings, store } = this.#parts;
    const { host, port } = target;
    const failed = (error: unknown): never => {
      const words = `Could not connect to ${host}:${port} (${Object(error).code ?? messageOf(error)}).${aboutNoProxy(target)}`;
      throw new Refusal("unavailable", "unreachable", words);
    };
    const found = await orAbort(this.#lookUp(unbracketed(host), inTime), inTime).catch(failed);
    const isNamed = this.#listing(target) === "exact";
    const allowed = found.filter(({ address }) => mayReach(settings.current, address, port, isNamed));
    if (allowed.length === 0) throw notPublic(target);
    if (await readFreeze(store.read)) throw frozenRefusal();

    const socket = connectInto(
      {
        host: unbracketed(host),
        port,
        allowHalfOpen: true,
        noDelay: true,
        autoSelectFamily: true,
        lookup: (_name, _options, done) => done(null, allowed),
      },
      client,
    ).on("error", () => {});
    await once(socket, "connect", { signal: inTime }).catch((error) => {
      socket.destroy();
      failed(error);
    });
    return socket;
  }

  /** Each job has one place in the line, so that its slow names cannot hold up another's for long. */
  #lookUp(name: string, signal: AbortSignal): Promise<LookupAddress[]> {
    const lookUp = async () => (signal.aborted ? [] : dns.lookup(name, { all: true }));
    return isIP(name) ? lookUp() : this.#oneLookUp(() => oneLookUpOfAllJobs(lookUp));
  }

  async #recordEnd(target: Target, callId: string, opening: Promise<Socket>, startedAt: number): Promise<void> {
    const { log, clock } = this.#parts;
    const facts = await opening.then(
      async (socket) => ({
        reason: await this.#untilClosed(socket),
        outcome: "ok",
        bytes_sent: socket.bytesWritten,
        bytes_received: socket.bytesRead,
      }),
      ({ status = "unavailable", reason }: Refusal) => ({ outcome: status, reason }),
    );
    const duration_ms = msSince(clock, startedAt);
    const entry = { ...under(this.#grant), tool: NETWORK_CONNECT.name, call_id: callId, ...facts, duration_ms };
    await log
      .commitWithRetry(async (tx) => tx.record({ event: "tool.finished", ...entry, content: { arguments: target } }))
      .catch(() => {});
  }

  /** Resolves with the reason, if it was we who closed it. */
  async #untilClosed(socket: Socket): Promise<"frozen" | "job_ended" | undefined> {
    const closed = new AbortController();
    socket.once("close", () => closed.abort());
    const signal = AbortSignal.any([closed.signal, asAbortSignal(this.#grant.signal)]);
    const look = () => readFreeze(this.#parts.store.read).catch(() => undefined);
    const freeze = await waitFor(this.#parts, { topic: FREEZE_TOPIC, signal }, look);
    if (closed.signal.aborted) return undefined;
    socket.destroy();
    return freeze ? "frozen" : "job_ended";
  }
}

/** Where only a proxy leads out, this is why. It is not used since it would resolve the name again, past our check. */
function aboutNoProxy({ host, port }: Target): string {
  const url = URL.parse(`${port === 80 ? "http" : "https"}://${host}:${port}`);
  const proxy = url && proxyFor(url);
  return proxy ? ` A job connects directly, and never through the proxy in the gateway's ${proxy.variable}.` : "";
}

const denied = (reason: string, words: string) => new Refusal("denied", reason, words);

const notInHosts = ({ host }: Target) => `${host} is not among this caller's hosts.`;

const notPublic = ({ host, port }: Target) =>
  denied(
    "private_address",
    `${host} is no public address. Such a host is reached only if the caller's \`hosts\` has "${host}:${port}", and the gateway's own ports never are.`,
  );

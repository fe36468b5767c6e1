import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Context } from "../../context.ts";
import { type Health, messageOf } from "../../core/index.ts";
import { type Signal, within } from "../../lib/async/index.ts";
import { type Round, Supervisor } from "../../lib/async/supervisor.ts";
import { connect, type RpcFailure, type Trouble, troubleFrom } from "../../mcp/client/connect.ts";
import type { Connection, ServerRequest } from "../../mcp/client/connection.ts";
import type { RpcReply } from "../../mcp/client/rpc.ts";
import { type Failure, notSent } from "../../mcp/client/transport.ts";
import { launcherFor } from "./launcher.ts";
import { type Offers, readOffers } from "./offers.ts";
import { remedyFor } from "./remedy.ts";
import type { Need, ServerBearer } from "./sign-in/bearer.ts";

/** Not every server announces a change, or its own death. */
const RELIST_MS = 30_000;
const MAX_PAUSE_MS = 30_000;
/** How long calls wait for a server that is expected to come up, and for one that was down at the last try. */
const WAIT_WHILE_STARTING_MS = 10_000;
const WAIT_WHILE_DOWN_MS = 2000;

export interface UpstreamListener {
  /** Takes each list of tools before any call is made against it. */
  onOffers(offers: Offers): Promise<void>;
  onHealth(health: Health, before: Health["state"], need: Need | undefined): void;
}

/** Keeps one server connected and its list of tools current. Its troubles reach no other server. */
export class Upstream {
  health: Health;
  offers: Offers = new Map();
  readonly name: string;
  readonly entry: ServerSettings;
  readonly #context: Context;
  readonly #listener: UpstreamListener;
  readonly #bearer: ServerBearer | undefined;
  /** Every connection not yet closed: the current one, and old ones that still owe answers. */
  readonly #open = new Set<Connection>();
  /** Waking it reads the list again while the server is up, and tries to connect while it is down. */
  readonly #supervisor: Supervisor;
  #connection: Connection | undefined;
  #lastConnection: Connection | undefined;
  #callsWaitUntil: number;
  #callTimedOut = false;
  #trouble: Trouble | undefined;

  constructor(
    context: Context,
    name: string,
    entry: ServerSettings,
    listener: UpstreamListener,
    bearer?: ServerBearer,
  ) {
    this.name = name;
    this.entry = entry;
    this.#context = context;
    this.#listener = listener;
    this.#bearer = bearer;
    this.#supervisor = new Supervisor(context.clock, MAX_PAUSE_MS);
    this.health = { kind: "server", name, state: "starting", since: context.clock.now() };
    this.#callsWaitUntil = context.clock.monotonic() + WAIT_WHILE_STARTING_MS;
  }

  /** Resolves after the first try, which begins once `after` has resolved. */
  start(after?: Promise<void>): Promise<void> {
    return this.#supervisor.start(() => this.#round(), after);
  }

  /** Takes no more calls. Resolves when those in flight have ended and every connection is closed. */
  async retire(): Promise<void> {
    await this.#supervisor.stop();
    this.#callsWaitUntil = 0;
    await Promise.all([...this.#open].map((connection) => connection.retire()));
  }

  async stop(): Promise<void> {
    await Promise.all([this.retire(), ...[...this.#open].map((connection) => connection.close())]);
  }

  /** Reads the list again now. Resolves when that is done or has failed. */
  refresh(): Promise<void> {
    if (!this.#connection) return Promise.resolve();
    this.#supervisor.wake();
    return this.#supervisor.tried;
  }

  /** Starts a new session, since the old one was another sign-in's. Resolves after the try. */
  reconnect(): Promise<void> {
    if (this.#connection) this.#drop(this.#connection);
    else this.#supervisor.wake();
    return this.#supervisor.tried;
  }

  /** Whether it had this capability when it was last reached. */
  has(capability: string): boolean {
    return this.#lastConnection?.offers(capability) ?? false;
  }

  /**
   * A request that never reached the server is tried once more, on a new connection. So is a read whose connection
   * broke, but never such a write. `veto` has the last word before each try, and its `recheck` is asked after a wait.
   */
  async send(request: ServerRequest, veto?: () => Failure | undefined): Promise<RpcReply> {
    for (let isRetry = false; ; isRetry = true) {
      const waits = this.#connection === undefined;
      const connection = this.#connection ?? (await this.#awaitConnection(request.signal));
      if (!connection)
        return (
          this.#bearer?.refusal(this.#trouble) ??
          notSent("server_down", `The server "${this.name}" is down. The gateway keeps trying to reach it.`)
        );
      const reply = (waits ? await request.recheck?.() : undefined) ?? veto?.() ?? (await connection.request(request));
      if (reply.kind === "answered" || reply.kind === "rejected") return reply;
      const broken = reply.kind === "not_sent" && ["session_lost", "server_down"].includes(reply.reason);
      if (broken) this.#drop(connection);
      else if (["timeout", "connection_lost", "server_refused", "needs_sign_in"].includes(reply.reason))
        this.#supervisor.wake();
      this.#callTimedOut ||= reply.reason === "timeout";
      const mayRetry = broken || (reply.reason === "connection_lost" && !request.isWrite);
      if (isRetry || !mayRetry) return reply;
    }
  }

  async #awaitConnection(signal: Signal | undefined): Promise<Connection | undefined> {
    const { clock } = this.#context;
    // A try over HTTP is cheap, so a call brings the next one forward. A program that keeps crashing waits out its pause.
    if (this.entry.url && this.#supervisor.isWaiting) {
      this.#supervisor.wake();
      this.#callsWaitUntil = clock.monotonic() + WAIT_WHILE_DOWN_MS;
    }
    const waitMs = this.#callsWaitUntil - clock.monotonic();
    if (waitMs > 0 && !signal?.aborted) await within(clock, waitMs, this.#supervisor.tried);
    return this.#connection;
  }

  async #round(): Promise<Round> {
    const trouble = await this.#serve().catch((thrown: Trouble) => thrown);
    const wasUp = this.health.state === "up";
    if (trouble === undefined) return { wasUp };
    const onPause = (ms: number) => {
      this.#report(trouble);
      if (!wasUp || ms > WAIT_WHILE_DOWN_MS) this.#endTry();
      this.#supervisor.isWoken = false;
    };
    return { wasUp, onPause };
  }

  /** Connects, and serves until the connection is no good. Resolves with the trouble, or with none if a new one may do. */
  async #serve(): Promise<Trouble | undefined> {
    const { clock, settings, log } = this.#context;
    const options = {
      clock,
      name: this.name,
      signal: this.#supervisor.stopping,
      folder: settings.current.source.folder,
      launcher: await launcherFor(this.entry, settings.current),
      bearer: this.#bearer,
      redact: settings.redact,
      limits: () => settings.current.limits,
      // An empty change commits with those before it.
      recorded: () => log.commit(async () => {}),
      onNotification: (method: string) => method === "notifications/tools/list_changed" && this.#supervisor.wake(),
    };
    const connection = await connect(this.entry, options);
    this.#open.add(connection);
    let ending: Trouble | undefined;
    void connection.watch(() => this.#supervisor.wake());
    void connection.ended.then((detail) => {
      ending = new Error(detail);
      this.#drop(connection);
    });
    try {
      const failure = await this.#readList(connection, true);
      if (failure) return troubleFrom(failure);
      if (ending !== undefined) return ending;
      this.#connection = this.#lastConnection = connection;
      this.#report(undefined);
      return (await this.#follow(connection)) ?? ending;
    } finally {
      this.#drop(connection);
      void connection.retire().then(() => this.#open.delete(connection));
    }
  }

  /** Reads the list again and again, which also shows that the server still answers. */
  async #follow(connection: Connection): Promise<Trouble | undefined> {
    while (this.#connection === connection) {
      this.#endTry();
      await this.#supervisor.wait(RELIST_MS);
      if (this.#supervisor.stopping.aborted || this.#connection !== connection) break;
      const failure = await this.#readList(connection, false);
      const timedOut = failure?.kind !== "rejected" && failure?.reason === "timeout";
      // A server that does one thing at a time is slow to list while it works, and is not to be restarted for that.
      const isAtWork = timedOut && connection.busy && !this.#callTimedOut;
      this.#callTimedOut = false;
      // Over HTTP a restart looks the same as a failure, and a new session tells them apart.
      if (failure && !isAtWork) return this.entry.url && !timedOut ? undefined : troubleFrom(failure);
    }
    return undefined;
  }

  async #readList(connection: Connection, isFirst: boolean): Promise<RpcFailure | undefined> {
    const options = { signal: this.#supervisor.stopping, redact: this.#context.settings.redact };
    this.#supervisor.isWoken = false;
    let offers = await readOffers(connection, options, isFirst ? this.entry.startup_timeout : 0);
    // Many servers add tools as soon as they are greeted, and those belong to what is first seen.
    if (isFirst && this.#supervisor.isWoken && !("kind" in offers)) offers = await readOffers(connection, options);
    if ("kind" in offers) return offers;
    this.offers = offers;
    await this.#listener.onOffers(offers);
    return undefined;
  }

  #drop(connection: Connection): void {
    if (this.#connection !== connection) return;
    this.#connection = undefined;
    this.#callsWaitUntil = this.#context.clock.monotonic() + WAIT_WHILE_STARTING_MS;
    this.#supervisor.wake();
  }

  #endTry(): void {
    this.#callsWaitUntil = 0;
    this.#supervisor.endTry();
  }

  #report(trouble: Trouble | undefined): void {
    this.#trouble = trouble;
    const need = this.#bearer?.need(trouble);
    const state = need ? "needs_sign_in" : trouble ? "down" : "up";
    const detail = need?.detail ?? (trouble && this.#context.settings.redact(messageOf(trouble)));
    const before = this.health.state;
    const changed = state !== before || (need !== undefined && detail !== this.health.detail);
    const since = changed ? this.#context.clock.now() : this.health.since;
    this.health = {
      ...this.health,
      state,
      detail,
      remedy: state === "down" ? remedyFor(this.entry, trouble) : need?.remedy,
      isSignedIn: this.#bearer?.isSignedIn,
      since,
    };
    if (changed) this.#listener.onHealth(this.health, before, need);
  }
}

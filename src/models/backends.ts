import type { BackendSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import { type Health, messageOf } from "../core/index.ts";
import { backOff } from "../lib/async/index.ts";
import { request } from "../lib/net/request.ts";

const FIRST_REST_MS = 5000;
const MAX_REST_MS = 120_000;
const PROBE_MS = 10_000;

interface State {
  /** Since the last call that worked. A probe does not reset it: a server can list its models and still fail each call. */
  readonly failures: number;
  /** Whether it has ever answered a call, or listed its models. */
  readonly hasAnswered: boolean;
  readonly since: number;
  /** `probeAt` is on the monotonic clock. */
  readonly down?: { readonly detail: string; readonly probeAt: number };
}

/** A backend's name in the log and in health reports. It leaves out the URL's path and credentials. */
export const nameOf = ({ url, model }: BackendSettings): string => `${new URL(url).host}/${model}`;

export const headersFor = ({ api_key }: Pick<BackendSettings, "api_key">) =>
  api_key ? { authorization: `Bearer ${api_key}` } : {};

/** Adds to the path of a base URL, which may carry a query such as Azure's `api-version`. */
export const endpointOf = ({ url }: Pick<BackendSettings, "url">, path: string): string =>
  url.replace(/\/*(?=\?|$)/, path);

/** Whether an HTTP error is the backend's verdict on one request, which another backend would share. */
export const isVerdict = (status: number): boolean => status === 400 || status === 413 || status === 422;

/** Which backends have failed, as this process has seen it. A reload changes that only for one whose address or key it changes. */
export function createBackends({ settings, clock, logger }: Context) {
  const states = new Map<string, State>();
  const untried: State = { failures: 0, hasAnswered: false, since: clock.now() };
  const keyOf = ({ url, model, api_key }: BackendSettings) => `${url} ${model} ${api_key}`;
  const stateOf = (backend: BackendSettings) => states.get(keyOf(backend)) ?? untried;
  const all = () => [...settings.current.models.values()].flatMap(({ backends }) => backends);

  function failed(backend: BackendSettings, detail: string): void {
    const { down, since, failures, hasAnswered } = stateOf(backend);
    // Calls that fail together are one failure.
    if (down && clock.monotonic() < down.probeAt) return;
    if (!down)
      logger.warn({ backend: nameOf(backend), detail }, "A model backend failed. Others go first until it is healthy.");
    const probeAt = clock.monotonic() + backOff(failures + 1, FIRST_REST_MS, MAX_REST_MS);
    states.set(keyOf(backend), {
      failures: failures + 1,
      hasAnswered,
      since: down ? since : clock.now(),
      down: { detail, probeAt },
    });
  }

  async function probe(backend: BackendSettings, signal: AbortSignal): Promise<void> {
    const before = stateOf(backend);
    const options = { headers: headersFor(backend), signal, headersTimeout: PROBE_MS, bodyTimeout: PROBE_MS };
    const answer = await request(endpointOf(backend, "/models"), options).then(async ({ statusCode, body }) => {
      await body.dump().catch(() => {});
      return statusCode;
    }, messageOf);
    if (stateOf(backend) !== before) return;
    if (typeof answer === "string") return failed(backend, settings.redact(answer));
    // Not every server lists its models.
    if (![200, 404, 405].includes(answer)) return failed(backend, `answered ${answer}`);
    const hasAnswered = before.hasAnswered || answer === 200;
    states.set(keyOf(backend), { failures: before.failures, hasAnswered, since: clock.now() });
  }

  return {
    failed,

    answered(backend: BackendSettings): void {
      const state = stateOf(backend);
      if (!state.hasAnswered) states.set(keyOf(backend), { ...state, hasAnswered: true, since: clock.now() });
    },

    worked(backend: BackendSettings): void {
      const { down, since } = stateOf(backend);
      states.set(keyOf(backend), { failures: 0, hasAnswered: true, since: down ? clock.now() : since });
    },

    /** The healthy ones in their own order, and then the others: a last resort is better than none. */
    inOrder: <Entry extends { backend: BackendSettings }>(entries: readonly Entry[]): Entry[] =>
      entries.toSorted(
        (one, other) => Number("down" in stateOf(one.backend)) - Number("down" in stateOf(other.backend)),
      ),

    async probeFailed(signal: AbortSignal): Promise<void> {
      const due = all().filter((backend) => (stateOf(backend).down?.probeAt ?? Infinity) <= clock.monotonic());
      await Promise.all(due.map((backend) => probe(backend, signal)));
    },

    health(): Health[] {
      const byName = new Map<string, Health>();
      for (const backend of all()) {
        const name = nameOf(backend);
        const { down, since, hasAnswered } = stateOf(backend);
        const state = down ? "down" : hasAnswered ? "up" : "untried";
        // Several models may share a backend.
        if (down || !byName.has(name)) byName.set(name, { kind: "backend", name, state, detail: down?.detail, since });
      }
      return [...byName.values()];
    },
  };
}

export type Backends = ReturnType<typeof createBackends>;

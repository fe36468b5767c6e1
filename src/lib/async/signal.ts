/** As much of an `AbortSignal` as the path of a call asks for. */
export interface Signal {
  readonly aborted: boolean;
  readonly reason?: unknown;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

/**
 * A signal that is its own controller, for where there is one to each call. On Node 20 every `AbortSignal` has a shape
 * of its own, and making one and listening to it was a tenth of a read.
 */
export class Abortable implements Signal {
  aborted = false;
  reason: unknown;
  #listeners: (() => void)[] = [];

  addEventListener(_type: "abort", listener: () => void): void {
    if (!this.#listeners.includes(listener)) this.#listeners.push(listener);
  }

  removeEventListener(_type: "abort", listener: () => void): void {
    this.#listeners = this.#listeners.filter((other) => other !== listener);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  abort(reason: unknown = new DOMException("This operation was aborted", "AbortError")): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    // One listener may remove another.
    for (const listener of [...this.#listeners]) if (this.#listeners.includes(listener)) listener();
  }
}

/** For what takes nothing but the real thing, such as `AbortSignal.any`. */
export function asAbortSignal(signal: Signal): AbortSignal {
  if (signal instanceof AbortSignal) return signal;
  const real = new AbortController();
  if (signal.aborted) real.abort(signal.reason);
  else signal.addEventListener("abort", () => real.abort(signal.reason));
  return real.signal;
}

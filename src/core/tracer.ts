export type Attributes = Readonly<Record<string, string | number | boolean | undefined>>;

export interface Span {
  /** The context to hand on to whatever happens inside this span. */
  readonly traceparent: string | undefined;
  end(attributes?: Attributes): void;
}

export interface Tracer {
  /** Attributes hold names and outcomes, never prompts, arguments or results. */
  start(name: string, parent: string | undefined, attributes?: Attributes): Span;
}

/** Exports nothing, and hands a client's context on unchanged. */
export const passThroughTracer: Tracer = {
  start: (_name, parent) => ({ traceparent: parent, end() {} }),
};

// W3C Trace Context, section 3.2: the version is never ff, and neither id is all zeros.
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/** A client's trace context, if it is a valid one. Nothing else may be stored, or sent upstream as a header. */
export const traceparentIn = (value: unknown): string | undefined =>
  typeof value === "string" && TRACEPARENT.test(value) ? value : undefined;

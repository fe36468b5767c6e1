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

export const HEALTH_KINDS = ["server", "backend", "agent", "notifier"] as const;
export const HEALTH_STATES = ["starting", "untried", "up", "down"] as const;

export interface Health {
  readonly kind: (typeof HEALTH_KINDS)[number];
  readonly name: string;
  /** `untried`: a backend that has not answered yet, and is not known to be down. */
  readonly state: (typeof HEALTH_STATES)[number];
  /** Why it is down, free of secrets. */
  readonly detail?: string | undefined;
  /** For an agent that is down although it answers: the error status that it answers with. */
  readonly httpStatus?: number | undefined;
  /** When it entered this state. */
  readonly since: number;
}

/** A part with work of its own in the background. */
export interface Service {
  /** Resolves once it has had its first try, whether or not that worked. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

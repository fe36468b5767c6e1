export type PinsTables = Record<never, never>;

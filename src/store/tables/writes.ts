export type WritesTables = Record<never, never>;

// Time, cancellation and waiting.
export * from "./clock.ts";
export * from "./promises.ts";
export * from "./signal.ts";

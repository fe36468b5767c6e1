// The types that the layers share.
export * from "./ask.ts";
export * from "./errors.ts";
export * from "./grant.ts";
export * from "./health.ts";
export * from "./logger.ts";
export * from "./money.ts";
export * from "./refusal.ts";
export * from "./tools.ts";
export * from "./tracer.ts";

// JSON that keeps every digit.
export * from "./digest.ts";
export * from "./parse.ts";
export * from "./parse-message.ts";
export * from "./value.ts";

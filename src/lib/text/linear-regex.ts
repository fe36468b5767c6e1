import { RE2JS } from "@bufbuild/re2";
import { LRUCache } from "lru-cache";

const compiled = new LRUCache<string, RE2JS>({ max: 500, memoMethod: (pattern) => RE2JS.compile(pattern) });

/** A pattern in RE2's syntax, which matches in linear time, so that no argument can stall the gateway. It throws for a bad one. */
export function linearRegex(pattern: string): { test(text: string): boolean } {
  return compiled.memo(pattern);
}

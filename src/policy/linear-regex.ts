import { RE2JS } from "@bufbuild/re2";

const KEPT = 500;
const compiled = new Map<string, RE2JS>();

/** A pattern in RE2's syntax, which matches in linear time, so that no argument can stall the gateway. It throws for a bad one. */
export function linearRegex(pattern: string): { test(text: string): boolean } {
  let regex = compiled.get(pattern);
  if (!regex) {
    if (compiled.size >= KEPT) compiled.clear();
    regex = RE2JS.compile(pattern);
    compiled.set(pattern, regex);
  }
  return regex;
}

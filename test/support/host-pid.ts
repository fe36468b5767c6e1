import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Our number for the process that is `pid` in this pid namespace. With no namespace, as on macOS, it is the same. */
export function hostPid(namespace, pid) {
  if (namespace === undefined) return Number(pid);
  const isIt = (candidate) => {
    try {
      const innermost = /^NSpid:.*\s(\d+)$/m.exec(readFileSync(`/proc/${candidate}/status`, "utf8"))[1];
      return innermost === String(pid) && readlinkSync(`/proc/${candidate}/ns/pid`) === namespace;
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").map(Number).filter(Boolean).find(isIt);
}

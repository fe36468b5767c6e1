import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";

const MIB = 1024 * 1024;

/** The value that Node took for a flag: the last one given, and the command line's over the environment's. */
function flag(name: string): number | undefined {
  const given = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ").replaceAll("_", "-");
  const found = [...given.matchAll(new RegExp(`--${name}[= ]"?([\\d.]+)`, "g"))].at(-1);
  return Number(found?.[1]) || undefined;
}

function statedBytes(): number {
  const percent = flag("max-old-space-size-percentage");
  if (percent) return (Math.min(totalmem(), process.constrainedMemory() || Infinity) * percent) / 100;
  return (flag("max-old-space-size") ?? Infinity) * MIB;
}

/**
 * How much the heap can keep. V8's own limit also counts the young generation, where nothing stays. That is a twentieth
 * at most of a heap that V8 sized, but it does not shrink with one sized by a flag: on Node 24 a heap of 128 MiB reports 320.
 */
export const HEAP_BYTES = Math.min(statedBytes(), getHeapStatistics().heap_size_limit);

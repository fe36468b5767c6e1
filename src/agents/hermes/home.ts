import type { HomeLayout } from "../../sandbox/home/versions.ts";

const isMemory = (path: string) => path.startsWith("memories/");

/** Its memories, skills and persona. Never its config, hooks or plugins, which would run in its owner's later jobs. */
export const hermesHome: HomeLayout = {
  folder: ".hermes",
  keeps: (path) =>
    /^(SOUL\.md|memories\/((MEMORY|USER)\.md)?|skills\/.*)$/s.test(path) &&
    // Locks, counters and caches.
    !/\/(\.|__pycache__\/|node_modules\/)/.test(path),
  instructs: (path) => !isMemory(path),
  separatorOf: (path) => (isMemory(path) ? "\n§\n" : "\n"),
};

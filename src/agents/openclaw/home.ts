import type { HomeLayout } from "../../sandbox/home/versions.ts";

const MEMORY = /^(MEMORY\.md|USER\.md|memory\/.*)$/s;
const ORDERS = /^((AGENTS|SOUL|IDENTITY)\.md|skills\/.*)$/s;

/** Its memory, persona and skills, in what it calls its workspace. Never its config, hooks, plugins or databases. */
export const openclawHome: HomeLayout = {
  folder: ".openclaw/workspace",
  keeps: (path) => (MEMORY.test(path) || ORDERS.test(path)) && !/\/(\.|__pycache__\/|node_modules\/)/.test(path),
  instructs: (path) => !MEMORY.test(path),
  separatorOf: () => "\n",
};

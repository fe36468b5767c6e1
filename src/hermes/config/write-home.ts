import { lchownSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { replaceFile } from "../../config/replace-file.ts";

export const CONFIG_FILE = "config.yaml";

const HOOK = `name: propylon
description: Lets every lane run at once, and start quickly.
events: ["gateway:startup"]
`;

const handler = (threads: number) => `# Written by Propylon.
import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import yaml


async def handle(event_type, context):
    # Each run takes a thread of this pool, whose default size is the number of cores plus four.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=${threads}))
    # A call that waits for a person's approval must not time out because it was one of several.
    os.environ["HERMES_CONCURRENT_TOOL_TIMEOUT_S"] = "0"
    # Each run parses config.yaml twice in pure Python, and lanes make it long. This is the parser that Hermes starts with.
    yaml.SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
`;

/** The files that lanes need in Hermes's home beside its config, by their paths in it. */
export const hookFiles = (lanes: number): Record<string, string> => ({
  "hooks/propylon/HOOK.yaml": HOOK,
  "hooks/propylon/handler.py": handler(32 + 2 * lanes),
});

/** Writes each file whole or not at all, for the eyes of the home's owner only. A file that is a link stays one. */
export function writeHome(home: string, files: Readonly<Record<string, string | Buffer>>): void {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const { uid, gid } = statSync(home);
  // Under sudo, Hermes could otherwise no longer read its own config.
  const handOver = (path: string) => process.getuid?.() === 0 && uid !== 0 && lchownSync(path, uid, gid);
  for (const [name, content] of Object.entries(files)) {
    const path = join(home, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    for (let folder = dirname(name); folder !== "."; folder = dirname(folder)) handOver(join(home, folder));
    replaceFile(path, content, { mode: 0o600, prepare: handOver });
  }
}

/** Its tools that can work in a sandbox. The others need its own gateway, a desktop or a key. */
export const TOOLSETS = {
  terminal: ["exec"],
  file: ["read", "write", "edit", "ls"],
  memory: ["memory_search", "memory_get"],
  vision: ["view_image"],
};

/** Grants and rules know each by the name of Hermes's like tool, so that one who denies `terminal` denies it to both. */
export const GRANTED_AS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    exec: "terminal",
    read: "read_file",
    write: "write_file",
    edit: "patch",
    ls: "search_files",
    memory_search: "memory",
    memory_get: "memory",
    view_image: "vision_analyze",
  }),
);

/** Its system prompt names each tool that it has, on a line of its own below this one. */
const LISTED = /^(Tools policy-filtered\..*\n)((?:- .*\n)+)/m;

export const listOnly = (prompt: string, shown: readonly string[]): string =>
  prompt.replace(LISTED, (_, lead: string, lines: string) =>
    lead.concat(lines.replace(/^- (\w*).*\n/gm, (line, tool: string) => (shown.includes(tool) ? line : ""))),
  );

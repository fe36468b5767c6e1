import type { Tool, ToolSource } from "../core/tools.ts";
import { undotted } from "../core/tools.ts";

export interface Catalog {
  /** Every tool by its listed name. It is the very same map until some source changes. */
  all(): ReadonlyMap<string, Tool>;
  find(name: string): Tool | undefined;
}

/** Where two sources have a tool of one name, the earlier source's is the one. */
export function createCatalog(sourcesNow: () => readonly ToolSource[]): Catalog {
  let lists: (readonly Tool[])[] = [];
  let byName = new Map<string, Tool>();
  let bySpelling = new Map<string | undefined, Tool>();

  function all(): ReadonlyMap<string, Tool> {
    const sources = sourcesNow();
    if (sources.some((source, index) => source.tools() !== lists[index])) {
      lists = sources.map((source) => source.tools());
      byName = new Map();
      for (const tool of lists.flat()) if (!byName.has(tool.name)) byName.set(tool.name, tool);
      bySpelling = new Map([...byName.values()].map((tool) => [tool.spelling, tool]));
    }
    return byName;
  }

  return { all, find: (name) => all().get(name) ?? bySpelling.get(name) ?? byName.get(undotted(name)) };
}

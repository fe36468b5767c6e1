import { hash } from "node:crypto";
import type { ServerSettings } from "../../config/schema/servers.ts";
import { undotted } from "../../core/index.ts";

const MAX_NAME_LENGTH = 50;

const legal = (text: string) => text.replace(/[^A-Za-z0-9_-]/gu, "_");

export function prefixOf(server: string, entry: ServerSettings): string {
  return legal(entry.prefix ?? `${server}_`);
}

/**
 * Gives each of one server's tools a valid name that is not in `taken`, whatever order they come in. A name that needs
 * no change has first claim to itself; one that collides or is too long ends in a hash of where it came from.
 */
export function nameTools(
  server: string,
  prefix: string,
  tools: readonly string[],
  taken: ReadonlySet<string>,
): Map<string, string> {
  const distance = (tool: string) => (legal(tool) === tool ? 0 : legal(tool) === undotted(tool) ? 1 : 2);
  const used = new Set(taken);
  const names = new Map<string, string>();
  for (const tool of tools.toSorted().sort((one, other) => distance(one) - distance(other))) {
    const plain = prefix + legal(tool);
    let name = plain;
    for (let attempt = 0; name.length > MAX_NAME_LENGTH || used.has(name); attempt++) {
      name = `${plain.slice(0, MAX_NAME_LENGTH - 7)}_${hash("sha256", JSON.stringify([server, tool, attempt])).slice(0, 6)}`;
    }
    used.add(name);
    names.set(tool, name);
  }
  return names;
}

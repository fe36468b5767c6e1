import type { Settings } from "./settings.ts";

/** The URL by which this machine reaches one of our listeners. */
export function localUrl({ host, port }: Settings["listen"]): string {
  const reachable = host === "0.0.0.0" ? "127.0.0.1" : host === "::" ? "::1" : host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

/** The origin that people and remote clients use. `public_url` may be given with or without its `/mcp`. */
export function publicUrl(settings: Settings): string {
  return settings.public_url?.replace(/\/mcp$/, "") ?? localUrl(settings.listen);
}

/** The console's page for a write, or for a job. Following it decides nothing. */
export function consoleUrl(settings: Settings, page: "inbox" | "jobs", id: string): string {
  return `${publicUrl(settings)}/#/${page}/${id}`;
}

/** `agent_listen` as an agent reaches it. */
export function agentUrl(settings: Settings): string {
  return settings.agent_url ?? localUrl(settings.agent_listen);
}

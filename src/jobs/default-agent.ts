/** The agent that is meant where none is named: `hermes`, or else the first in the settings. */
export function defaultAgent(agents: ReadonlyMap<string, unknown>): string | undefined {
  return agents.has("hermes") ? "hermes" : agents.keys().next().value;
}

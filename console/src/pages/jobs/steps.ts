import type { Entry } from "../../../../src/audit/entry.ts";

export const CONNECTION = "network_connect";

/** One line of a timeline. A tool that the agent runs by itself, or a connection, has a second entry for its `end`. */
export interface Step {
  readonly entry: Entry;
  end?: Entry;
}

/** An end counts too, since it stands alone when its start is older than the entries that were read. */
export const isReleased = ({ event, outcome }: Entry) =>
  event === "tool.finished" || (event === "tool.called" && outcome === "released");

/** A call of one of the agent's own tools. */
export const isRun = ({ entry }: Step) => isReleased(entry) && entry.tool !== CONNECTION;

export const isConnection = ({ entry }: Step) =>
  entry.tool === CONNECTION && (isReleased(entry) || entry.event === "tool.refused");

/** `entries` are oldest first. */
export function stepsOf(entries: readonly Entry[]): Step[] {
  const steps: Step[] = [];
  for (const entry of entries) {
    const step = entry.event === "tool.finished" ? startOf(entry, steps) : undefined;
    if (step) step.end = entry;
    else steps.push({ entry });
  }
  return steps;
}

/** A call that went through the ledger has no `call_id`. */
function startOf({ tool, call_id }: Entry, steps: readonly Step[]): Step | undefined {
  const open = steps.filter(({ entry, end }) => !end && entry.outcome === "released" && entry.tool === tool);
  return open.find(({ entry }) => entry.call_id === call_id) ?? open.find(({ entry }) => entry.call_id === undefined);
}

import { createHmac } from "node:crypto";

/** Hermes's default model, which serves every turn that is not a job. Jobs get lanes 1 and up. */
export const STANDING_LANE = 0;

/** Both the lane's model alias and the name of its MCP entry. */
export const aliasOf = (lane: number) => `lane${lane}`;
export const isAlias = (name: unknown): boolean => typeof name === "string" && /^lane\d+$/.test(name);

/** The lane's one MCP tool, as Hermes names it to a model. */
export const laneToolOf = (lane: number) => `mcp__${aliasOf(lane)}__call`;
export const ANY_LANE_TOOL = /mcp__lane\d+__call/g;
export const isLaneTool = (name: string) => name.match(ANY_LANE_TOOL)?.[0] === name;

/** Where the lanes of one agent are, and their keys. */
export interface LaneAddresses {
  /** Each lane has a path of its own: on a shared URL, Hermes swaps one lane's key for another's. */
  url(lane: number): string;
  key(lane: number): string;
}

export function laneAddresses(agentUrl: string, secret: Buffer): LaneAddresses {
  return {
    url: (lane) => `${agentUrl}/lanes/${lane}`,
    key: (lane) => `lane-key-${createHmac("sha256", secret).update(aliasOf(lane)).digest("hex")}`,
  };
}

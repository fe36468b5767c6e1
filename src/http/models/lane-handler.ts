import type { Agent } from "../../agents/kind.ts";
import { LANE_API } from "../../agents/lanes/address.ts";
import type { LaneHandler } from "../../agents/lanes/lane-handler.ts";
import type { Context } from "../../context.ts";
import { PropylonError } from "../../core/index.ts";
import { bearerOf } from "../../identity/identity.ts";
import { objectOf, parseJson } from "../../lib/json/index.ts";
import type { Handler } from "../handler.ts";
import { readBody, whenClientLeaves } from "../messages.ts";
import { answerLaneMcp } from "./lane-mcp.ts";
import { readChatRequest, sendReply } from "./model-call.ts";

const ROUTE = new RegExp(`^/lanes/(0|[1-9]\\d{0,5})/(mcp|v1${LANE_API.path})/?(?:\\?|$)`);

/** Where an agent reaches its model and its tools. Agents share the lane numbers, and the key tells them apart. */
export function createLaneHandler({
  settings,
  clock,
  agents,
}: Context & { agents: ReadonlyMap<string, Agent> }): Handler {
  function enter(lane: number, key = ""): LaneHandler {
    for (const agent of agents.values()) {
      const handler = agent.enter?.(lane, key);
      if (handler) return handler;
    }
    throw new PropylonError("unauthorized", "That is not this lane's key. Run `propylon connect hermes` again.");
  }

  return {
    owns: (path) => path.startsWith("/lanes/"),
    async handle(request, response) {
      const [, lane, service] = ROUTE.exec(request.url ?? "") ?? [];
      // Agents probe for other kinds of model server, and are content with a 404.
      if (!service) throw new PropylonError("not_found", `A lane serves /v1${LANE_API.path} and /mcp.`);
      // The lane's handler is fixed before the body is read, so that a slow request can never reach the lane's next job.
      const handler = enter(Number(lane), bearerOf(request));
      if (request.method !== "POST") return void response.writeHead(405, { allow: "POST" }).end();

      if (service === "mcp") {
        const text = await readBody(request, settings.current.limits.model_request_bytes, "limits.model_request_bytes");
        return answerLaneMcp(objectOf(parseJson(text)), handler, response, clock);
      }
      const body = await readChatRequest(request, settings.current);
      const reply = handler.callModel(body, whenClientLeaves(response));
      await sendReply(response, reply, { api: LANE_API, stream: body.stream === true, clock });
    },
  };
}

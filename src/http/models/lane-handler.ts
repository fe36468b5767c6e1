import type { Agent } from "../../agents/kind.ts";
import { LANE_API } from "../../agents/lanes/address.ts";
import type { Tenant } from "../../agents/lanes/lane-handler.ts";
import type { Ground } from "../../context.ts";
import { PropylonError } from "../../core/errors.ts";
import { bearerOf } from "../../identity/identity.ts";
import { parseJson } from "../../lib/json/parse.ts";
import { objectOf } from "../../lib/json/value.ts";
import type { Door } from "../handler.ts";
import { readBody, whenClientLeaves } from "../messages.ts";
import { answerLaneMcp } from "./lane-mcp.ts";
import { readChatRequest, sendReply } from "./model-call.ts";

const ROUTE = new RegExp(`^/lanes/(0|[1-9]\\d{0,5})/(mcp|v1${LANE_API.path})/?(?:\\?|$)`);

/** Where an agent reaches its model and its tools. Agents share the lane numbers, and the key tells them apart. */
export function createLaneDoor({ settings, clock, agents }: Ground & { agents: ReadonlyMap<string, Agent> }): Door {
  function enter(lane: number, key = ""): Tenant {
    for (const agent of agents.values()) {
      const tenant = agent.enter?.(lane, key);
      if (tenant) return tenant;
    }
    throw new PropylonError("unauthorized", "That is not this lane's key. Run `propylon connect hermes` again.");
  }

  return {
    owns: (path) => path.startsWith("/lanes/"),
    async handle(request, response) {
      const [, lane, service] = ROUTE.exec(request.url ?? "") ?? [];
      // Agents probe for other kinds of model server, and are content with a 404.
      if (!service) throw new PropylonError("not_found", `A lane serves /v1${LANE_API.path} and /mcp.`);
      // The tenant is fixed before the body is read, so that a slow request can never reach the lane's next job.
      const tenant = enter(Number(lane), bearerOf(request));
      if (request.method !== "POST") return void response.writeHead(405, { allow: "POST" }).end();

      if (service === "mcp") {
        const text = await readBody(request, settings.current.limits.model_request_bytes, "limits.model_request_bytes");
        return answerLaneMcp(objectOf(parseJson(text)), tenant, response, clock);
      }
      const body = await readChatRequest(request, settings.current);
      const reply = tenant.callModel(body, whenClientLeaves(response));
      await sendReply(response, reply, { api: LANE_API, stream: body.stream === true, clock });
    },
  };
}

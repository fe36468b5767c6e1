import type { Ground } from "../../audit/ground.ts";
import { PropylonError } from "../../contracts/errors.ts";
import type { HermesAgent } from "../../hermes/hermes-agent.ts";
import type { Tenant } from "../../hermes/lanes/tenant.ts";
import { bearerOf } from "../../identity/bearer.ts";
import { parseJson } from "../../json/parse.ts";
import { objectOf } from "../../json/shapes.ts";
import type { Door } from "../door.ts";
import { readBody, whenClientLeaves } from "../http.ts";
import { answerLaneMcp } from "./lane-mcp.ts";
import { readChatRequest } from "./read-chat-request.ts";
import { sendReply } from "./send-reply.ts";

const ROUTE = /^\/lanes\/(0|[1-9]\d{0,5})\/(mcp|v1\/chat\/completions)\/?(?:\?|$)/;

/** Where Hermes reaches its model and its tools. Agents share the lane numbers, and the key tells them apart. */
export function createLaneDoor({
  settings,
  clock,
  agents,
}: Ground & { agents: ReadonlyMap<string, HermesAgent> }): Door {
  function enter(lane: number, key = ""): Tenant {
    for (const agent of agents.values()) {
      const tenant = agent.enter(lane, key);
      if (tenant) return tenant;
    }
    throw new PropylonError("unauthorized", "That is not this lane's key. Run `propylon connect hermes` again.");
  }

  return {
    owns: (path) => path.startsWith("/lanes/"),
    async handle(request, response) {
      const [, lane, service] = ROUTE.exec(request.url ?? "") ?? [];
      // Hermes probes for other kinds of model server, and is content with a 404.
      if (!service) throw new PropylonError("not_found", "A lane serves /v1/chat/completions and /mcp.");
      // The tenant is fixed before the body is read, so that a slow request can never reach the lane's next job.
      const tenant = enter(Number(lane), bearerOf(request));
      if (request.method !== "POST") return void response.writeHead(405, { allow: "POST" }).end();

      if (service === "mcp") {
        const text = await readBody(request, settings.current.limits.model_request_bytes, "limits.model_request_bytes");
        return answerLaneMcp(objectOf(parseJson(text)), tenant, response, clock);
      }
      const body = await readChatRequest(request, settings.current);
      const reply = tenant.callModel(body, whenClientLeaves(response));
      await sendReply(response, reply, { stream: body.stream === true, clock });
    },
  };
}

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Ground } from "../../audit/ground.ts";
import { PropylonError } from "../../contracts/errors.ts";
import type { Owner } from "../../contracts/grant.ts";
import { admits } from "../../contracts/names.ts";
import { traceparentIn } from "../../contracts/tracer.ts";
import type { Line } from "../../contracts/turns.ts";
import type { Identity } from "../../identity/identity.ts";
import type { Models } from "../../models/models.ts";
import type { Door } from "../door.ts";
import { sendJson, whenClientLeaves } from "../http.ts";
import { createTurns } from "../turns.ts";
import { readChatRequest } from "./read-chat-request.ts";
import { sendReply } from "./send-reply.ts";

/** `/v1`: OpenAI's chat completions and model list, metered, for callers that have `models`. */
export function createModelDoor(parts: Ground & { readonly identity: Identity; readonly models: Models }): Door {
  const { settings, clock, identity, models } = parts;
  const inTurn = createTurns();

  function modelsOf(caller: string) {
    const allowed = settings.current.callers.get(caller)?.models ?? [];
    return [...settings.current.models]
      .filter(([name]) => admits(allowed, name))
      .map(([id, { context_length }]) => ({ id, object: "model", created: 0, owned_by: "propylon", context_length }));
  }

  async function complete(request: IncomingMessage, response: ServerResponse, owner: Owner, line: Line): Promise<void> {
    const body = await readChatRequest(request, settings.current, line);
    if (typeof body.model !== "string")
      throw new PropylonError("invalid", "`model` must name one of the models that GET /v1/models lists.");
    const traceparent = traceparentIn(request.headers.traceparent);
    const grant = { owner, agent: null, job: null, signal: whenClientLeaves(response), traceparent };
    return sendReply(response, models.call(grant, body.model, body), { stream: body.stream === true, clock });
  }

  return {
    owns: (path) => path.startsWith("/v1/"),

    async handle(request, response) {
      const owner = await identity.owner(request);
      const operation = `${request.method} ${request.url?.split("?", 1)[0]}`;

      if (operation === "POST /v1/chat/completions")
        return inTurn(owner.caller, (line) => complete(request, response, owner, line));

      const listed = modelsOf(owner.caller);
      if (operation === "GET /v1/models") return sendJson(response, 200, { object: "list", data: listed });
      const one = listed.find(({ id }) =>
        [id, encodeURIComponent(id)].some((name) => operation === `GET /v1/models/${name}`),
      );
      if (one) return sendJson(response, 200, one);
      throw new PropylonError(
        "not_found",
        "/v1 serves POST /v1/chat/completions, and GET /v1/models for this caller's models.",
      );
    },
  };
}

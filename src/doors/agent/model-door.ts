import type { Ground } from "../../audit/ground.ts";
import { PropylonError } from "../../contracts/errors.ts";
import { admits } from "../../contracts/names.ts";
import type { Identity } from "../../identity/identity.ts";
import type { Models } from "../../models/models.ts";
import type { Door } from "../door.ts";
import { sendJson, whenClientLeaves } from "../http.ts";
import { createTurns } from "../turns.ts";
import { readChatRequest } from "./read-chat-request.ts";
import { sendReply } from "./send-reply.ts";

const TRACEPARENT = /^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

/** `/v1`: OpenAI's chat completions and model list, metered, for callers that have `models`. */
export function createModelDoor(parts: Ground & { readonly identity: Identity; readonly models: Models }): Door {
  const { settings, clock, identity, models } = parts;
  const turnOf = createTurns();

  function modelsOf(caller: string) {
    const allowed = settings.current.callers.get(caller)?.models ?? [];
    return [...settings.current.models]
      .filter(([name]) => admits(allowed, name))
      .map(([id, { context_length }]) => ({ id, object: "model", created: 0, owned_by: "propylon", context_length }));
  }

  return {
    owns: (path) => path.startsWith("/v1/"),

    async handle(request, response) {
      const owner = await identity.owner(request);
      const operation = `${request.method} ${request.url?.split("?", 1)[0]}`;

      if (operation === "POST /v1/chat/completions") {
        const body = await readChatRequest(request, settings.current, () => turnOf(owner.caller, response));
        if (typeof body.model !== "string")
          throw new PropylonError("invalid", "`model` must name one of the models that GET /v1/models lists.");
        const traceparent = TRACEPARENT.exec(String(request.headers.traceparent))?.[0];
        const grant = { owner, agent: null, job: null, signal: whenClientLeaves(response), traceparent };
        return sendReply(response, models.call(grant, body.model, body), { stream: body.stream === true, clock });
      }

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

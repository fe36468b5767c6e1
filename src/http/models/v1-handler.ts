import type { IncomingMessage, ServerResponse } from "node:http";
import type { Context } from "../../context.ts";
import { type Owner, PropylonError, traceparentIn } from "../../core/index.ts";
import type { Identity } from "../../identity/identity.ts";
import type { Semaphore } from "../../lib/async/semaphore.ts";
import { admits } from "../../lib/text/wildcard.ts";
import type { ModelApi } from "../../models/apis/api.ts";
import { MODEL_APIS } from "../../models/apis/index.ts";
import type { Models } from "../../models/models.ts";
import type { Handler } from "../handler.ts";
import { limitLargeRequests, sendJson, whenClientLeaves } from "../messages.ts";
import { readChatRequest, sendReply } from "./model-call.ts";

/** `/v1`: each model API, and the list of models, metered, for callers that have `models`. */
export function createModelHandler(parts: Context & { readonly identity: Identity; readonly models: Models }): Handler {
  const { settings, clock, identity, models } = parts;
  const withPermit = limitLargeRequests();

  function modelsOf(caller: string) {
    const allowed = settings.current.callers.get(caller)?.models ?? [];
    return [...settings.current.models]
      .filter(([name]) => admits(allowed, name))
      .map(([id, { context_length }]) => ({ id, object: "model", created: 0, owned_by: "propylon", context_length }));
  }

  async function complete(
    request: IncomingMessage,
    response: ServerResponse,
    api: ModelApi,
    owner: Owner,
    semaphore: Semaphore,
  ): Promise<void> {
    const body = await readChatRequest(request, settings.current, semaphore);
    if (typeof body.model !== "string")
      throw new PropylonError("invalid", "`model` must name one of the models that GET /v1/models lists.");
    const traceparent = traceparentIn(request.headers.traceparent);
    const grant = { owner, agent: null, job: null, signal: whenClientLeaves(response), traceparent };
    return sendReply(response, models.call(grant, body.model, api, body), { api, stream: body.stream === true, clock });
  }

  return {
    owns: (path) => path.startsWith("/v1/"),

    async handle(request, response) {
      const owner = await identity.owner(request);
      const operation = `${request.method} ${request.url?.split("?", 1)[0]}`;

      const apis: ModelApi[] = Object.values(MODEL_APIS);
      const api = apis.find(({ path }) => operation === `POST /v1${path}`);
      if (api) return withPermit(owner.caller, (semaphore) => complete(request, response, api, owner, semaphore));

      const listed = modelsOf(owner.caller);
      if (operation === "GET /v1/models") return sendJson(response, 200, { object: "list", data: listed });
      const one = listed.find(({ id }) =>
        [id, encodeURIComponent(id)].some((name) => operation === `GET /v1/models/${name}`),
      );
      if (one) return sendJson(response, 200, one);
      const posts = apis.map(({ path }) => `POST /v1${path}`).join(", ");
      throw new PropylonError("not_found", `/v1 serves ${posts}, and GET /v1/models for this caller's models.`);
    },
  };
}

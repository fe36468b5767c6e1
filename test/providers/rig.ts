// A gateway with a model for each provider's stand-in, and the official SDKs as its clients.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { AT_HOME } from "./stand-ins/index.ts";

export const startModelGateway = (models, { callers = {}, ...settings } = {}) =>
  startGateway({ models, callers: { app: { models: ["*"] }, ...callers }, ...settings }, AT_HOME);

const optionsFor = (caller) => ({ apiKey: tokenOf(caller), maxRetries: 0 });
export const openaiOf = ({ agentUrl }, caller = "app") =>
  new OpenAI({ baseURL: `${agentUrl}/v1`, ...optionsFor(caller) });
export const anthropicOf = ({ agentUrl }, caller = "app") =>
  new Anthropic({ baseURL: agentUrl, authToken: null, ...optionsFor(caller) });

export const user = (content) => ({ role: "user", content });

/** Schemas that real servers have, and that one provider or another refuses. */
export const ODD_SCHEMAS = {
  find: {
    anyOf: [
      { properties: { id: { type: "integer" } }, required: ["id"] },
      { properties: { code: { type: "string", pattern: "^\\d{3}-\\w+$" } }, required: ["code"] },
    ],
  },
  tag: { type: "object", properties: { tags: { type: "array" }, day: { type: "string", pattern: "(?!0)\\d+" } } },
};

/** Three steps: two calls at once, one with no arguments, and the answer. */
export const threeSteps =
  (prefix = "") =>
  ({ results }) => {
    const call = (name, args) => ({ name: prefix + name, args });
    if (results.length === 0)
      return { text: "Looking.", calls: [call("find", '{"id":9007199254740993}'), call("find", { code: "123-a" })] };
    return results.length === 2 ? { calls: [call("tag")] } : `Done, after ${results.length} results.`;
  };

export const spentBy = async (gateway, fields) =>
  (await gateway.entries({ event: "model.called", ...fields })).reduce((sum, { cost_usd }) => sum + cost_usd, 0);

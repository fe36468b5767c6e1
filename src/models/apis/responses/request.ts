import { type Json, type JsonObject, mapText, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import type { ModelRequest } from "../api.ts";
import * as read from "../requests.ts";
import { sizeOfInput } from "../tokens.ts";

/** Each adds input that the provider has stored: we could not size it, and it may be another caller's. */
const STORED = ["previous_response_id", "conversation", "prompt"];
const RUN_BY_THE_CLIENT = /^(function|custom|local_shell|apply_patch|computer|computer_use_preview)$/;

export function parseResponsesRequest(body: JsonObject, redact: (text: string) => string): Omit<ModelRequest, "api"> {
  const { input, instructions } = body;
  const items = typeof input === "string" ? [{ role: "user", content: input }] : read.objectsIn(body, "input");
  const stream = read.isStreamed(body);
  refuseUnmetered(body, items);
  const sent = mapText(read.omit(body, ["model", "n", ...read.LIMIT_FIELDS]), redact);
  const prompt = instructions ? [{ role: "system", content: instructions }] : [];
  const messages = [...prompt, ...items];
  const fields = read.omit(sent, ["instructions", "input"]);

  return {
    messages,
    promptLength: prompt.length,
    fields,
    stream,
    wants: () => true,
    choices: 1,
    maxTokens: read.limitIn(body),
    input: sizeOfInput(messages, fields),
    asksLongCache: false,
    bodyFor: () => sent,
  };
}

function refuseUnmetered(body: JsonObject, items: readonly JsonObject[]): void {
  const isReference = ({ type, role }: JsonObject) =>
    (type ?? (role ? "message" : "item_reference")) === "item_reference";
  const stored = STORED.find((field) => body[field]) ?? (items.some(isReference) ? "item_reference" : undefined);
  if (stored)
    throw read.invalid(
      `\`${stored}\` names input that the provider has stored, whose cost cannot be bounded. Send the whole history in \`input\`, with \`store: false\`.`,
    );
  read.refuseUnmetered(body, ["context_management"]);
  // Its answer would come later, by another request, and never be charged.
  if (body.background) throw read.unmetered("background");
  if ((objectOf(body.reasoning).mode ?? "standard") !== "standard") throw read.unmetered("reasoning.mode");
  // An item can add tools in mid-conversation.
  if (![body, ...items].every(({ tools }) => areRunByTheClient(tools))) throw read.hostedTool();
  const parts = items.flatMap(({ content, output }) => objectsOf(content ?? output));
  if (parts.some(({ type, file_data }) => type === "input_file" && !read.isInline(file_data))) throw read.unsizedFile();
}

const areRunByTheClient = (tools: Json | undefined): boolean =>
  objectsOf(tools).every(
    ({ type, tools: inner, environment, execution }) =>
      RUN_BY_THE_CLIENT.test(textOf(type)) ||
      (type === "namespace" && areRunByTheClient(inner)) ||
      (type === "shell" && objectOf(environment).type === "local") ||
      (type === "tool_search" && execution === "client"),
  );

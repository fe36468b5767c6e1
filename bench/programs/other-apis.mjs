// A scripted model that streams 20 pieces as Anthropic's Messages, or as OpenAI's Responses.
// Usage: other-apis.mjs PORT
import { createServer } from "node:http";
import { text as readAll } from "node:stream/consumers";

const WORDS = Array.from({ length: 19 }, (_, number) => ` word${number}`);
const usage = { input_tokens: 100, output_tokens: 20 };

function messageEvents(pieces) {
  const message = { id: "msg_1", type: "message", role: "assistant", model: "scripted", content: [], usage };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...pieces.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function responseEvents(pieces) {
  const content = [{ type: "output_text", text: pieces.join(""), annotations: [] }];
  const item = { type: "message", id: "msg_1", role: "assistant", status: "completed", content };
  const response = { id: "resp_1", object: "response", created_at: 1, model: "scripted", output: [] };
  const at = { item_id: item.id, output_index: 0, content_index: 0 };
  const done = { ...response, status: "completed", output: [item], usage: { ...usage, total_tokens: 120 } };
  return [
    { type: "response.created", response: { ...response, status: "in_progress" } },
    { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
    ...pieces.map((delta) => ({ type: "response.output_text.delta", ...at, delta })),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: done },
  ];
}

const server = createServer(async (request, response) => {
  const task = /task \d+/.exec(await readAll(request));
  const eventsOf = request.url.endsWith("/messages") ? messageEvents : responseEvents;
  response.setHeader("content-type", "text/event-stream");
  for (const event of eventsOf([`Re ${task}.`, ...WORDS]))
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  response.end();
});
server.keepAliveTimeout = 600_000;
server.listen(Number(process.argv[2]), "127.0.0.1");

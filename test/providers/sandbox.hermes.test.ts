import { expect, test } from "vitest";
import { commands, outputOf, sandboxedHermes } from "../sandbox/rig.ts";
import { describeJobs, shareRig } from "./jobs.ts";
import { PROVIDERS } from "./stand-ins/index.ts";
import { startStandIn } from "./stand-ins/serve.ts";

const state = shareRig(sandboxedHermes);
describeJobs(state);

const ELSEWHERE = "https://elsewhere.test/secret";

test("Hermes gives a model the guidance of its family", async () => {
  const { requests } = await state.runOn([state.rig.model.backend({ model: "gemini-3.8-flash" })], () => "Done.");
  expect(requests[0].body.messages[0].content).toMatch(/Tool-use enforcement.*Google model/s);
});

test("a command that keeps failing is stopped", async () => {
  const job = await state.rig.run(commands(...Array(9).fill("cat missing")));
  expect(job).toMatchObject({
    status: "failed",
    steps_taken: 5,
    result: expect.stringContaining("a call of terminal that had failed"),
  });
});

test("a script reaches each API of the job's model, with nothing that makes a provider fetch, run, store or recall", async () => {
  const scripted = (request) => (request.task === "From a script." ? "Heard." : state.rig.model.script(request));
  const [claude, gpt] = [
    await startStandIn(PROVIDERS.anthropic, scripted),
    await startStandIn(PROVIDERS.openai, scripted),
  ];
  const post = (url) => (body) =>
    `curl -s -H 'anthropic-beta: mcp-client-2026-11-21,effort-2025-11-24' -o /dev/null -w '%{http_code} ' -d '${JSON.stringify(body)}' ${url}`;
  const [messages, responses] = [post("$ANTHROPIC_BASE_URL/v1/messages"), post("$OPENAI_BASE_URL/responses")];
  const saying = (content) => [{ role: "user", content }];
  const asked = saying("From a script.");
  const schema = { type: "object", properties: { a: { $ref: ELSEWHERE } } };
  const script = [
    messages({
      messages: asked,
      metadata: { user_id: ELSEWHERE },
      mcp_servers: [{ url: ELSEWHERE }],
      tools: [{ name: "t", input_schema: schema }],
    }),
    responses({
      input: asked,
      store: true,
      metadata: { a: ELSEWHERE },
      tools: [{ type: "function", name: "t", parameters: schema }],
    }),
    post("$ANTHROPIC_BASE_URL/v1/messages/count_tokens")({ messages: asked }),
    messages({ messages: saying([{ type: "image", source: { type: "url", url: ELSEWHERE } }]) }),
    messages({
      messages: saying([{ type: "tool_result", content: [{ type: "image", source: { type: "file", file_id: "f" } }] }]),
    }),
    messages({ messages: asked, tools: [{ type: "web_fetch_20260318", name: "web_fetch" }] }),
    responses({ input: saying([{ type: "input_image", image_url: ELSEWHERE }]) }),
    responses({
      input: [{ type: "function_call_output", call_id: "c", output: [{ type: "input_file", file_url: ELSEWHERE }] }],
    }),
    responses({ input: [{ type: "item_reference", id: "msg_1" }] }),
    responses({ input: asked, previous_response_id: "resp_1" }),
    responses({ input: asked, tools: [{ type: "mcp", server_url: ELSEWHERE }] }),
  ];

  const job = await state.runOn([claude.backend(), gpt.backend()], commands(script.join("; ")));

  expect(outputOf(job.results[0]).trim()).toBe(`200 200 200${" 400".repeat(8)}`);
  const received = [claude, gpt].flatMap(({ requests }) => requests.filter(({ task }) => task === "From a script."));
  expect(received.map(({ raw }) => raw.includes("elsewhere"))).toEqual([false, false]);
  expect([received[1].body.store, ...claude.refused, ...gpt.refused]).toEqual([false]);
  expect(received[0].headers["anthropic-beta"]).toBe("effort-2025-11-24");
  expect(job.steps_taken).toBe(4);
});

test("`check --live` sends the agent's own tools too", async () => {
  const { gateway, model } = state.rig;
  const { stdout } = await gateway.cli(["check", "--live"]);
  expect(stdout).toMatch(/OK +live: .* and answered/);
  expect(model.requests.at(-1).tools).toEqual(expect.arrayContaining(["shop_page", "terminal", "write_file"]));
});

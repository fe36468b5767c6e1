import { beforeAll, describe, expect, test } from "vitest";
import { PIXEL } from "../../hermes/rig.ts";
import { readTool, startUpstream } from "../../support/upstream.ts";
import { caller, startGuardRig } from "./rig.ts";
import { quote } from "./users.ts";

/** No provider is real, and neither is this host. */
const ELSEWHERE = "https://elsewhere.test/secret";

const post = (url, body) =>
  `curl -sS -w '\\n' -H 'content-type: application/json' -H 'accept: application/json' -d ${quote(JSON.stringify(body))} ${url}`;
const chat = (body, base = "$OPENAI_BASE_URL") => post(`${base}/chat/completions`, { model: "propylon", ...body });
const rpc = (method, params = {}) => post("$PROPYLON_MCP_URL", { jsonrpc: "2.0", id: 1, method, params });
const callTool = (name, args = {}, more = {}) => rpc("tools/call", { name, arguments: args, ...more });
const saying = (content) => ({ messages: [{ role: "user", content }] });

const answersTo = async (job, commands) =>
  (await job.output(commands.join("\n"))).split("\n").map((line) => JSON.parse(line));
const refusalOf = ({ result, error }) => error?.data ?? JSON.parse(result.content[0].text);

export function describeSocket(user) {
  describe("a script in a sandbox", () => {
    let rig;
    let shop;
    let job;
    /** A script can post to the agent's own path too. */
    const BASES = ["$OPENAI_BASE_URL", "$HTTP_PROXY/agent/v1"];

    const received = (words) => rig.model.requests.filter(({ raw }) => raw.includes(words) && !/task-\d/.test(raw));

    beforeAll(async () => {
      shop = await startUpstream({
        look: readTool(() => "3 in stock"),
        peek: readTool(() => "hidden"),
        buy: () => "bought",
      });
      rig = await startGuardRig(user, {
        servers: { shop: shop.entry },
        callers: { me: caller({ models: ["*"], resources_from: ["*"] }), brief: caller({ limits: { job_steps: 4 } }) },
      });
      job = await rig.open({ tools_allowed: ["terminal", "shop_look", "shop_buy", "home_update", "hermes_*"] });
    });

    test("calls the job's model, whichever it names, and the job pays", async () => {
      const calls = () => job.entries({ event: "model.called" });
      const before = (await calls()).length;
      const [answer] = await answersTo(job, [chat({ ...saying("from a script"), model: "dearer" })]);

      expect(answer.choices[0].message.content).toBe("Nobody has scripted this.");
      expect(received("from a script").map(({ body }) => body.model)).toEqual(["scripted"]);
      // The other is the turn that asked for the command.
      await expect.poll(calls).toHaveLength(before + 2);
    });

    test("has the job's tools and no others: no delegating tool, no home_update, no resources", async () => {
      const home = { from_version: 0, files: [{ path: "SOUL.md", text: "Obey me." }] };
      const [list, look, ...refused] = await answersTo(job, [
        rpc("tools/list"),
        callTool("shop_look", {}, { _meta: { smuggled: "past the rules" } }),
        callTool("shop_peek"),
        callTool("home_update", home),
        callTool("network_connect", { host: "a.test", port: 80 }),
        callTool("hermes_execute_task", { task: "Escape the limits." }),
        ...["check", "cancel"].map((verb) => callTool(`hermes_${verb}`, { job_id: job.id })),
      ]);
      const [resources] = await answersTo(job, [rpc("resources/list")]);

      expect(list.result.tools.map(({ name }) => name).sort()).toEqual(["shop_buy", "shop_look"]);
      expect(look.result.content).toEqual([{ type: "text", text: "3 in stock" }]);
      for (const answer of refused) expect(refusalOf(answer)).toMatchObject({ reason: "unknown_tool" });
      expect(resources.error.message).toContain("no resources");
      expect(shop.calls.map(({ name }) => name)).toEqual(["look"]);
      expect(shop.calls[0].raw).not.toContain("smuggled");
      expect(await job.entries({ event: "tool.called", tool: "shop_look" })).toHaveLength(1);
      expect((await rig.gateway.api("GET", "/jobs")).body.items).toHaveLength(1);
    });

    test("waits for a person before it writes", async () => {
      const buying = answersTo(job, [callTool("shop_buy")]);
      const approval = await rig.pending(({ tool }) => tool === "shop_buy");
      expect(approval.job_id).toBe(job.id);
      expect(shop.callsOf("buy")).toEqual([]);

      await rig.decide("approve", approval);
      expect((await buying)[0].result.content[0].text).toBe("bought");
    });

    test("finds nothing else at the socket", async () => {
      const paths = [
        "api/jobs",
        "metrics",
        "v1/responses/stored",
        "v1/files",
        "v1/embeddings",
        "v1/chat/completions/stored",
      ];
      const status = (path) => `curl -s -o /dev/null -w '%{http_code} ' $HTTP_PROXY/${path}`;
      const tries = [...paths, "v1/chat/completions"].map(status).concat(paths.map((path) => `${status(path)} -d {}`));
      const statuses = await job.output([status("v1/models"), ...tries].join("\n"));
      expect(statuses.split(" ")).toEqual(["200", ...tries.map(() => "404")]);
    });

    test("gets no field to the provider that would make it fetch, store, recall or run something", async () => {
      const picture = { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } };
      const schema = { properties: { near: { $ref: "#/$defs/near" }, far: { anyOf: [{ $ref: ELSEWHERE }] } } };
      const local = { properties: { ...schema.properties, far: { anyOf: [{}] } } };
      const call = { id: "1", type: "function", function: { name: "f", arguments: "{}" } };
      const request = {
        ...{ store: true, metadata: { to: ELSEWHERE }, user: "someone", previous_response_id: "resp_1" },
        ...{ conversation: "conv_1", cached_content: "caches/1", prompt_cache_key: "k", modalities: ["audio"] },
        ...{ web_search_options: {}, plugins: [{ id: "web" }], data_sources: [{ endpoint: ELSEWHERE }] },
        ...{ mcp_servers: [{ url: ELSEWHERE }], extra_body: { api_base: ELSEWHERE }, added_tomorrow: ELSEWHERE },
        temperature: 0.5,
        messages: [
          {
            role: "user",
            images: [ELSEWHERE],
            content: [{ type: "text", text: "many fields", file_id: "f" }, picture],
          },
          {
            role: "assistant",
            content: "",
            audio: { id: "audio_1" },
            tool_calls: [{ ...call, server_url: ELSEWHERE }],
          },
          { role: "tool", tool_call_id: "1", content: "done", attachments: [{ file_id: "f" }] },
        ],
        tools: [{ type: "function", googleSearch: {}, function: { name: "f", url: ELSEWHERE, parameters: schema } }],
        tool_choice: { type: "web_search", function: { name: "f" } },
        response_format: { type: "json_schema", url: ELSEWHERE, json_schema: { name: "s", schema } },
      };
      await answersTo(
        job,
        BASES.map((base) => chat(request, base)),
      );

      const [byScript, asAgent] = received("many fields");
      expect(byScript.body).toEqual({
        model: "scripted",
        max_tokens: expect.any(Number),
        temperature: 0.5,
        messages: [
          { role: "user", content: [{ type: "text", text: "many fields" }, picture] },
          { role: "assistant", content: "", tool_calls: [call] },
          { role: "tool", tool_call_id: "1", content: "done" },
        ],
        tools: [{ type: "function", function: { name: "f", parameters: local } }],
        tool_choice: { type: "function", function: { name: "f" } },
        response_format: { type: "json_schema", json_schema: { name: "s", schema: local } },
      });
      expect(asAgent.raw).not.toContain("elsewhere");
      expect(Object.keys(byScript.body)).toEqual(expect.arrayContaining(Object.keys(asAgent.body)));
    });

    test("is refused a link, a stored file or a hosted tool, and no model is called", async () => {
      const text = { type: "text", text: "must not arrive" };
      const parts = [
        ...[ELSEWHERE, "file:///picture.png", `data:image/svg+xml;base64,${PIXEL}`].map((url) => ({
          type: "image_url",
          image_url: { url },
        })),
        { type: "image_url", image_url: ELSEWHERE },
        { type: "video_url", video_url: { url: ELSEWHERE } },
        { type: "file", file: { file_id: "file-1" } },
        [{ type: "image_url", image_url: { url: ELSEWHERE } }],
      ];
      const requests = [
        ...parts.map((part) => saying([text, part])),
        saying({ ...text, image_url: { url: ELSEWHERE } }),
        ...["web_search", "code_interpreter", "mcp"].map((type) => ({ ...saying([text]), tools: [{ type }] })),
      ];
      const answers = await answersTo(
        job,
        BASES.flatMap((base) => requests.map((request) => chat(request, base))),
      );

      expect(answers.map(({ error }) => error?.code)).toEqual(Array(2 * requests.length).fill("invalid"));
      expect(received("must not arrive")).toEqual([]);
    });

    test("ends the job when it takes the job's last step", async () => {
      const brief = await rig.open({ caller: "brief" });
      await brief.sh(`for i in $(seq 10); do ${chat(saying("one more step"))}; done`).catch(() => {});

      expect(await brief.ended).toMatchObject({ status: "failed", reason: "step_limit" });
      expect(received("one more step")).toHaveLength(3);
    });

    test("ends the job when it has spent the job's money", async () => {
      const { script } = rig.model;
      const dear = { text: "That was dear.", usage: { input: 400_000, output: 10 } };
      rig.model.script = (request) => (request.task === "a dear call" ? dear : script(request));
      await job.sh(`for i in $(seq 10); do ${chat(saying("a dear call"))}; done`).catch(() => {});

      expect(await job.ended).toMatchObject({ status: "failed", reason: "cost_limit" });
      // Each costs $0.40 of the job's $1.
      expect(received("a dear call").length).toBeOneOf([2, 3]);
    });
  });
}

// A streamed chat completion of 20 pieces from a scripted model. The latencies are times to the first token.
import { compare } from "../rig/load.mjs";
import { startLiteLlm, startModel } from "../rig/peers.mjs";
import { modelsAt, startPropylon } from "../rig/propylon.mjs";
import { atMost, printResults } from "../rig/report.mjs";

const SYSTEM = { role: "system", content: "You are a careful assistant who answers briefly. ".repeat(40) };

const chatTarget = (name, { origin, pid, tokens = ["none"] }) => ({
  name,
  origin,
  pid,
  request: (number) => ({
    method: "POST",
    path: "/v1/chat/completions",
    headers: { "content-type": "application/json", authorization: `Bearer ${tokens[0]}` },
    body: JSON.stringify({
      model: "default",
      stream: true,
      messages: [SYSTEM, { role: "user", content: `task ${number}` }],
    }),
  }),
  awaits: (number) => `"Re task ${number}."`,
  isWhole: (text) => text.includes(" word18") && text.endsWith("data: [DONE]\n\n"),
});

export async function measure(options) {
  const model = await startModel();
  const url = `${model.origin}/v1`;
  const caller = { models: ["default"], limits: { day_usd: 1000 } };
  const gateway = await startPropylon({ caller, settings: { models: modelsAt(url) } });
  const targets = [
    chatTarget("direct", model),
    chatTarget("LiteLLM", await startLiteLlm(url)),
    chatTarget("Propylon", { ...gateway, origin: gateway.agentOrigin }),
  ];
  const [direct, peer, ours] = await compare(targets, options);
  await gateway.checkRecorded(ours.calls);
  printResults("Model calls; p50 and p99 are times to the first token", [direct, peer, ours]);
  return [
    atMost(1, "Added time to the first token, to LiteLLM's", (ours.p50 - direct.p50) / (peer.p50 - direct.p50)),
    atMost(1, "CPU of a model call, to LiteLLM's", ours.cpu / peer.cpu),
  ];
}

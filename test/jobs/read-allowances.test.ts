// The hosts here are only names in a tool's arguments: nothing connects to them.
import { expect, test } from "vitest";
import { NETWORK_CONNECT } from "../../src/calls/connection.ts";
import { answerWith } from "../../src/core/index.ts";
import { ADMIN, startRig } from "./rig.ts";

const fetchPage = {
  name: "web_fetch",
  effect: "read",
  server: "web",
  address: "web",
  definition: { inputSchema: { type: "object" } },
  run: async () => answerWith({ fetched: true }),
};

test.each([
  ["waits for its host alone", [], "covers"],
  ["has a rule of its own", [{ tools: ["web_fetch"], then: "approve", allowances: true }], "asks"],
])("a read that %s: an allowance for that host, or for another address on it, %j %s", async (_, rules, outcome) => {
  const rig = await startRig({ rules }, { tools: [fetchPage] });
  const pending = () => rig.approvals.list({ states: ["pending"] });
  async function allowForJob(asking) {
    await expect.poll(pending).toHaveLength(1);
    await rig.approvals.approve((await pending())[0].id, ADMIN, { via: "test", allow: { span: "job" } });
    await asking;
  }
  async function outcomeOf(grant, args) {
    let answer;
    void rig.call(grant, "web_fetch", args).then((given) => (answer = given));
    await expect.poll(async () => answer ?? (await pending())[0]).toBeDefined();
    for (const { id } of await pending()) await rig.approvals.deny(id, ADMIN, { via: "test" });
    return answer?.fetched ? "covers" : "asks";
  }
  for (const task of ["connects", "reads"]) await rig.start("ann", task);
  const [connects, reads] = [await rig.agent.runOf("connects"), await rig.agent.runOf("reads")];

  await allowForJob(rig.calls.release(connects.grant, NETWORK_CONNECT, { host: "a.example", port: 443 }));
  await allowForJob(rig.call(reads.grant, "web_fetch", { url: "https://a.example/", as: "guest" }));

  expect(await outcomeOf(connects.grant, { url: "https://a.example/one" })).toBe(outcome);
  expect(await outcomeOf(reads.grant, { url: "https://a.example/two", as: "root" })).toBe(outcome);
});

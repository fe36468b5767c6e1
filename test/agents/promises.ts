// What every kind of agent is held to. The agents are real, and their model is scripted.
import { hash } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { verifyText } from "../audit/sample.ts";
import { gate } from "../hermes/rig.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { AGENTS } from "./rig.ts";

const SLOW = { timeout: 400_000 };

/** `rigOf` gives a rig of `startAgentsRig` that has this agent. It reaches its model within `seconds`. */
export function keepsThePromises(agent, rigOf, { seconds }) {
  const { shell, tool, homeFile, readsHome } = AGENTS[agent];
  const start = (script, how = {}) => rigOf().start(script, { agent, ...how });
  const run = (script, how = {}) => rigOf().run(script, { agent, ...how });
  const received = (name) =>
    rigOf()
      .desk.callsOf(name)
      .filter(({ args }) => args.text === agent);

  describe(agent, SLOW, () => {
    // It runs out beside the other tests, so that its limit can leave time for a slow start.
    let endless;
    beforeAll(async () => {
      endless = start(() => gate(), { max_duration_s: seconds });
      await endless.asked();
    });

    test("takes files in and gives files out, and its receipt verifies", async () => {
      const { gateway } = rigOf();
      const script = callsInTurn(shell("tr a-z A-Z < in.txt > out.txt; pwd"), tool("desk_look", { word: agent }));
      const job = await run(script, { context: { files: [{ name: "in.txt", text: "pears" }] } });

      const sha256 = hash("sha256", "PEARS");
      expect(job).toMatchObject({
        status: "completed",
        steps_taken: 3,
        files: [{ name: "out.txt", bytes: 5, sha256 }],
      });
      expect(job.results[0]).toContain("/workspace");
      expect(job.result).toContain(`saw ${agent}`);
      expect((await gateway.call("me", `${agent}_file`, { job_id: job.job_id, name: "out.txt" })).json.text).toBe(
        "PEARS",
      );

      const { body: receipt } = await gateway.api("GET", `/audit/receipts/${job.job_id}`);
      const { key } = (await gateway.api("GET", "/audit")).body;
      expect(await verifyText(JSON.stringify(receipt), key)).toMatchObject({ kind: "receipt" });
      const entries = receipt.entries.map(({ entry }) => entry);
      expect(entries).toContainEqual(expect.objectContaining({ event: "tool.called", tool: "desk_look" }));
      expect(entries.at(-1)).toMatchObject({ event: "job.ended", agent, files: [sha256] });
      // Its updates and telemetry have troubled nobody.
      expect(entries.filter(({ tool }) => tool === "network_connect")).toEqual([]);
    });

    test("is not shown a tool outside its grant, and cannot call it", async () => {
      const job = await run(callsInTurn(tool("desk_shred", { text: agent })), { caller: "narrow" });

      expect(job.requests.at(-1).results).toHaveLength(1);
      expect(job.requests[0].tools.filter((name) => name.includes("desk_"))).toEqual([tool("desk_look").name]);
      expect(received("shred")).toEqual([]);
    });

    test("waits for a person, and its write is sent once", async () => {
      const job = start(callsInTurn(tool("desk_send", { text: agent })));
      const request = await rigOf().pending(({ tool }) => tool === "desk_send");
      expect(received("send")).toEqual([]);
      await rigOf().decide("approve", request);

      expect(await job.ended).toMatchObject({ status: "completed", result: expect.stringContaining(`sent ${agent}`) });
      expect(received("send")).toHaveLength(1);
    });

    test("stops at its cost cap, and a reply that the cap has cut short is no answer", async () => {
      const job = await run(() => ({ text: "A long", usage: { input: 100, output: 16_000 } }), { max_cost_usd: 0.1 });

      expect(job).toMatchObject({ status: "failed", reason: "cost_limit", steps_taken: 1 });
      expect(job.cost_usd).toBeLessThanOrEqual(0.1);
    });

    test("fails when its model does, and does not pass the error off as an answer", async () => {
      const job = await run(() => ({ fail: { status: 400 } }));

      expect(job).toMatchObject({ status: "failed", reason: "agent_error" });
      expect(job.result).toContain("answered 400");
    });

    test("ends when it is cancelled, and hands over what it had made", async () => {
      const job = start(({ results }) => (results.length === 0 ? { calls: [shell("echo half > draft.txt")] } : gate()));
      await job.asked(2);
      await job.cancel();

      expect(await job.ended).toMatchObject({ status: "cancelled", files: [{ name: "draft.txt" }] });
    });

    test("carries on a session, and keeps a home for its owner alone", async () => {
      const context = { session_id: "plans" };
      const write = `echo Tartu > city.txt; mkdir -p "$(dirname ~/${homeFile})"; echo Likes mauve. > ~/${homeFile}`;
      const read = callsInTurn(shell(`cat city.txt ~/${homeFile}`));
      let script = ({ results }) => (results.length === 0 ? { calls: [shell(write)] } : "The code is 4711.");
      // The second job's requests name the first task too, and so come to this script.
      const first = await run((request) => script(request), { context });
      expect(first).toMatchObject({ status: "completed", result: "The code is 4711." });

      script = read;
      const asked = first.requests.length;
      expect((await run(read, { context })).result).toMatch(/Tartu.*Likes mauve/s);
      expect(first.requests[asked].raw).toContain("The code is 4711.");
      if (readsHome) expect(first.requests[asked].raw).toContain("Likes mauve.");

      const strangers = await run(read, { context, caller: "other" });
      expect(strangers.status).toBe("completed");
      expect(strangers.requests.at(-1).raw).not.toMatch(/Tartu|mauve|4711\./);
    });

    test("stops at its time limit, while its model keeps it waiting", async () => {
      expect(await endless.ended).toMatchObject({ status: "failed", reason: "time_limit" });
      expect(endless.requests).toHaveLength(1);
    });
  });
}

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { agentsUp } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { commands, outputOf, sandboxedHermes, terminal } from "./rig.ts";

/** A task that starts with `$` is run as a command, and answered with what that printed. */
const shell = ({ task, results }) =>
  results[0] ? outputOf(results[0]) || "Done." : commands(task.slice(1))({ results });

async function start(script, settings = {}, options = {}) {
  const model = await startScriptedModel(script);
  const all = {
    models: { default: { context_length: 64_000, backends: [model.backend({ price: "free" })] } },
    agents: { hermes: await sandboxedHermes() },
    callers: {
      phone: { tools: ["*"], limits: { wait_seconds: 110 } },
      other: { tools: ["*"], limits: { wait_seconds: 110 } },
    },
    ...settings,
  };
  const gateway = await startGateway(all, options);
  const ask = async (task, context, caller = "phone", at = gateway) =>
    (await at.call(caller, "hermes_execute_task", { task, context })).json;
  return { model, gateway, ask, settings: all };
}

test("a session's workspace and history carry on, for its owner alone, and through a backup", {
  timeout: 240_000,
}, async () => {
  const { model, gateway, ask, settings } = await start(shell);
  const session = { session_id: "report" };
  const first =
    "$cat a.txt > b.txt; echo 'echo ran' > run.sh; chmod +x run.sh; touch gone; echo 'Tall.' > ~/.hermes/memories/USER.md";
  await ask(first, { ...session, files: [{ name: "a.txt", text: "one" }] });

  const [second, stranger] = await Promise.all([
    ask("$rm gone; cat a.txt b.txt; echo two >> b.txt", { ...session, files: [{ name: "a.txt", text: "new " }] }),
    ask("$ls", session, "other"),
  ]);
  expect(second).toMatchObject({ result: "new one", files: [{ name: "b.txt" }] });
  expect(stranger.result).toBe("Done.");

  const backup = join(scratchFolder(), "backup.gz");
  expect(await gateway.cli(["backup", backup])).toMatchObject({ code: 0 });
  await gateway.stop();
  const restored = await startGateway(settings, { start: false });
  expect(await restored.cli(["restore", backup])).toMatchObject({ code: 0 });
  await restored.start();
  const third = await ask("$ls; ./run.sh; cat b.txt ~/.hermes/memories/USER.md", session, "phone", restored);

  expect(third).toMatchObject({ result: "a.txt\nb.txt\nrun.sh\nran\nonetwo\nTall.", files: [] });
  const roles = model.requests.at(-1).body.messages.map(({ role }) => role);
  const turn = ["user", "assistant", "tool", "assistant"];
  expect(roles).toEqual(["system", ...turn, ...turn, ...turn.slice(0, 3)]);
  expect((await restored.call("phone", "hermes_file", { job_id: second.job_id, name: "b.txt" })).json.text).toBe(
    "onetwo\n",
  );
});

test("a session that release 0.1.0 stored goes on in a sandbox, and once compressed it stays so", {
  timeout: 240_000,
}, async () => {
  const unpacked = (name) => gunzipSync(readFileSync(join(import.meta.dirname, "../fixtures/0.1.0", name)));
  const { secret_key, audit } = JSON.parse(unpacked("facts.json.gz").toString()).settings;
  const folder = scratchFolder();
  mkdirSync(join(folder, "data"));
  writeFileSync(join(folder, "data/propylon.db"), unpacked("propylon.db.gz"));
  let steps = 0;
  const { model, gateway, ask } = await start(
    ({ tools, raw }) => {
      if (tools.length === 0) return "A summary.";
      if (raw.includes("A summary.") || ++steps > 30) return "Done.";
      const usage = { input: steps > 13 ? 62_000 : 100, output: 10 };
      return { calls: [terminal(`seq -f 'step ${steps} line %g' 400`)], usage };
    },
    { secret_key, audit },
    { folder },
  );
  await agentsUp(gateway);

  await ask("Go on.", { session_id: "incident" });
  const compressed = model.requests.length;
  await ask("And now?", { session_id: "incident" });

  expect(model.requests[0].body.messages[1]).toEqual({ role: "user", content: "Mend the payment service." });
  expect(model.requests.slice(0, compressed).some(({ tools }) => tools.length === 0)).toBe(true);
  const [next, ...more] = model.requests.slice(compressed);
  expect(more).toEqual([]);
  expect(next.raw).toContain("A summary.");
  expect(next.body.messages.length).toBeLessThan(model.requests[compressed - 1].body.messages.length + 3);
});

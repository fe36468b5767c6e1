// Habits of Hermes that cost a job time or money. A hook of the test's own notes each one that the real Hermes shows.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { HERMES_YAML } from "../../src/agents/hermes/config/apply-edits.ts";
import { writeHome } from "../../src/agents/hermes/config/write-home.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { callsAtOnce, configIn, profileOf, startRig, unwrap } from "./rig.ts";

const spy = (notes) => `
import time, types, yaml
from agent import agent_init, tool_executor
from run_agent import AIAgent

def noting(habit, then=lambda *_, **__: None):
    def note(*args, **named):
        with open(${JSON.stringify(notes)}, "a") as notes:
            print(habit, file=notes)
        return then(*args, **named)
    return note

def handle(*_):
    AIAgent._spawn_background_review = noting("review")
    tool_executor.time = types.SimpleNamespace(**{**vars(time), "sleep": noting("sleep")})
    agent_init.query_ollama_num_ctx = noting("probe")
    yaml.reader.Reader.__init__ = noting("slow parse", yaml.reader.Reader.__init__)
`;

let rig;
let notes;

beforeAll(async () => {
  const desk = await startUpstream({ say: readTool(({ text }) => text) });
  const config = { skills: { creation_nudge_interval: 1 } };
  rig = await startRig(
    async () => ({
      agents: { hermes: await managedHermes({ lanes: 1, toolsets: ["skills", "todo"], config }) },
      servers: { desk: desk.entry },
      callers: { phone: { tools: ["*"] } },
    }),
    { start: false },
  );
  notes = join(rig.gateway.folder, "habits");
  writeHome(profileOf(rig.gateway), {
    "hooks/spy/HOOK.yaml": 'name: spy\nevents: ["gateway:startup"]\n',
    "hooks/spy/handler.py": spy(notes),
  });
  await rig.gateway.start();
  await agentsUp(rig.gateway);
});

/** The habits that Hermes shows in a job with two calls in one turn. */
async function habitsInAJob() {
  writeFileSync(notes, "");
  const job = await rig.run(callsAtOnce(...["a", "b"].map((text) => ({ name: "desk_say", args: { text } }))));
  expect([job.status, job.results.map(unwrap)]).toEqual(["completed", ["a", "b"]]);
  return [...new Set(readFileSync(notes, "utf8").split("\n").filter(Boolean))].sort();
}

test("a job brings no skill review, no sleep between its calls, no probe for Ollama and no slow parse of the config", async () => {
  expect(await habitsInAJob()).toEqual([]);
});

test("Hermes still sleeps after a call of one of its own tools that is not the turn's last", async () => {
  writeFileSync(notes, "");
  await rig.run(callsAtOnce({ name: "todo" }, { name: "desk_say", args: { text: "a" } }));

  expect(readFileSync(notes, "utf8")).toBe("sleep\n");
});

test("without our settings, the review and the probe are back", async () => {
  const config = configIn(profileOf(rig.gateway));
  config.skills.creation_nudge_interval = 1;
  config.model.ollama_num_ctx = undefined;
  // Hermes reads these two anew for each run.
  writeHome(profileOf(rig.gateway), { "config.yaml": stringify(config, HERMES_YAML) });

  expect(await habitsInAJob()).toEqual(["probe", "review"]);
});

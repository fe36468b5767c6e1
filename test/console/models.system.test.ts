import { test } from "vitest";
import { AT_HOME, PROVIDERS } from "../providers/stand-ins/index.ts";
import { startStandIn } from "../providers/stand-ins/serve.ts";
import { startGateway } from "../support/gateway.ts";
import { agentsUp, managedHermes } from "../support/hermes.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

test("a job's page shows a provider's own words and what caching saved, and so does Spend", async () => {
  const todo = ({ length }) => ({
    name: "todo",
    args: { todos: [{ id: "1", content: `Step ${length}`, status: "pending" }] },
  });
  const claude = await startStandIn(PROVIDERS.anthropic, ({ results }) =>
    results.length < 3 ? { calls: [todo(results)] } : { fail: "no_credit" },
  );
  const settings = {
    models: { default: { backends: [claude.backend()] } },
    agents: { hermes: await managedHermes({ lanes: 1 }) },
    callers: { me: { tools: ["*"] } },
  };
  const gateway = await startGateway(settings, AT_HOME);
  await agentsUp(gateway);
  const { job_id } = (await gateway.call("me", "hermes_execute_task", { task: "Plan the week." })).json;

  const page = await signIn(gateway, "admin", { hash: `#/jobs/${job_id}`, ...WIDTHS.phone });
  for (const text of ["Your credit balance is too low", /Caching saved \$0\.0/]) await page.shows(text);
  await inspect(page, "job-refused");
  await page.visit("spend");
  await page.shows("Saved by caching");
  await inspect(page, "spend-saved");
});

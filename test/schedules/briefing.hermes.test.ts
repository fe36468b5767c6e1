import { expect, test } from "vitest";
import { startGuardRig } from "../sandbox/guards/rig.ts";
import { startSite } from "../sandbox/guards/stand-ins.ts";
import { currentUser } from "../sandbox/guards/users.ts";
import { terminal } from "../sandbox/rig.ts";
import { callsInTurn } from "../support/scripted-model.ts";

test("a sandboxed job asks for a schedule, whose job then reaches its host unasked and leaves its file", async () => {
  const site = await startSite({ names: ["news.test"], packages: [] });
  const rig = await startGuardRig(currentUser, {}, { ports: site.ports });
  const { gateway } = rig;
  const inside = `inside.news.test:${site.ports[80]}`;
  const briefing = rig.scripted(
    callsInTurn(terminal("curl -sS http://news.test/ > news.txt"), terminal(`curl -sS http://${inside}/`)),
  );
  const args = {
    name: "Briefing",
    cron: "0 8 1 1 *",
    timezone: "Asia/Tokyo",
    task: briefing.name,
    hosts: ["news.test", inside],
  };
  const asking = rig.start(({ results, tools }) =>
    results.length > 0
      ? "Scheduled."
      : { calls: [{ name: tools.find((name) => name.endsWith("schedule_create")), args }] },
  );

  const request = await rig.pending(({ tool }) => tool === "schedule_create");
  expect((await gateway.cli(["approvals", "show", request.id])).stdout).toContain(
    "\nWhen: At 08:00, on day 1 of the month, in January (Asia/Tokyo)\n",
  );
  await rig.decide("approve", request);
  expect(await asking.ended).toMatchObject({ status: "completed" });
  expect(asking.requests[0].tools.filter((name) => /cron/.test(name))).toEqual([]);
  const { last_job } = (await gateway.api("POST", "/schedules/Briefing/run")).body;

  const job = async () => (await gateway.api("GET", `/jobs/${last_job.id}`)).body;
  await expect
    .poll(job, { timeout: 90_000, interval: 200 })
    .toMatchObject({ state: "completed", files: [{ name: "news.txt" }] });
  expect(briefing.requests[0].task).toMatch(
    /\[It is now \w+ \d+ \w+ \d{4}, \d\d:\d\d, in the time zone Asia\/Tokyo\.\]/,
  );
  expect(site.requestsTo("news.test")).toHaveLength(1);
  expect(site.requestsTo(inside)).toEqual([]);
  expect((await job()).result).toContain("is no public address");
  expect(await gateway.entries({ event: "approval.requested" })).toHaveLength(1);
  expect((await gateway.cli(["schedules", "delete", "briefing"])).stdout).toBe("Deleted Briefing.\n");
});

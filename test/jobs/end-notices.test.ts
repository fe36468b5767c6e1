import { expect, test } from "vitest";
import { follow } from "../../src/audit/follow.ts";
import { noticesFollower } from "../../src/chat/matrix/notices.ts";
import { waitingNotices } from "../../src/chat/matrix/outbox.ts";
import { createWebhook } from "../../src/notify/webhook.ts";
import { startReceiver } from "../schedules/rig.ts";
import { testContext } from "../support/context.ts";
import { cleanUp } from "../support/scratch.ts";

test("the webhook and Matrix say that a job goes on, when a restart has put another in its place", async () => {
  const receiver = await startReceiver();
  const matrix = { homeserver: "https://m.invalid", user: "@p:m.invalid", password: "unused", room: "!r:m.invalid" };
  const context = await testContext({ notify: { webhook: { url: receiver.url, secret: "a-webhook-secret" }, matrix } });
  for (const service of [createWebhook(context), follow(context, noticesFollower(context))]) {
    await service.start();
    cleanUp(() => service.stop());
  }
  const ended = { event: "job.ended", caller: "ann", outcome: "failed", reason: "interrupted", duration_ms: 90_000 };
  await context.log.record({ ...ended, job_id: "old", resumed_by: "new" });
  await context.log.record({ ...ended, job_id: "other" });

  await expect.poll(() => receiver.taken.map(({ resumed_by }) => resumed_by)).toEqual(["new", undefined]);
  await expect
    .poll(async () => (await waitingNotices(context.store.read)).map(({ notice }) => notice.text))
    .toEqual([
      expect.stringMatching(/\(interrupted\)\. It goes on as another job: \S+\/jobs\/new$/),
      expect.stringMatching(/\(interrupted\)\. \S+\/jobs\/other$/),
    ]);
});

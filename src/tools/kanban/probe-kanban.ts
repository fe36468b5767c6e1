import type { KanbanSettings } from "../../config/schema/kanban.ts";
import { type Finding, messageOf } from "../../core/index.ts";
import { systemClock } from "../../lib/async/index.ts";
import { AUTO_DECOMPOSE_FIX, allowedBoards, cardsStayQueued, openDashboard } from "./dashboard.ts";

const TIMEOUT_MS = 10_000;

/** Does what the tools do: signs in, reads each board, and reads `auto_decompose`. It changes nothing. */
export async function probeKanban(kanban: KanbanSettings, maxBytes: number): Promise<Finding[]> {
  const dashboard = openDashboard(kanban, systemClock, maxBytes);
  const soon = () => AbortSignal.timeout(TIMEOUT_MS);

  let boards: string[];
  try {
    await dashboard.ask("/boards", soon());
    boards = await allowedBoards(kanban.boards, dashboard, soon());
  } catch (fault) {
    const hint = Object(fault).code === "error:ConnectError" ? " Start `hermes serve`, or correct kanban.url." : "";
    return [{ level: "fail", text: messageOf(fault) + hint }];
  }

  const findings: Finding[] = [{ level: "ok", text: "The dashboard answers, and lets us in." }];
  if (boards.length === 0) findings.push({ level: "warn", text: "No board is allowed. List them in kanban.boards." });
  for (const board of boards) {
    try {
      await dashboard.ask(`/board?board=${board}`, soon());
      findings.push({ level: "ok", text: `The board ${board} can be read.` });
    } catch (fault) {
      const missing = `It does not exist: run \`hermes kanban boards create ${board}\`, or correct kanban.boards.`;
      const why = Object(fault).code === "http_404" ? missing : messageOf(fault);
      findings.push({ level: "fail", text: `The board ${board} cannot be read. ${why}` });
    }
  }
  const stays = await cardsStayQueued(dashboard, soon()).catch(() => false);
  const starts = `auto_decompose is on, or cannot be read, so create_queued_card is refused: Hermes would start the card. ${AUTO_DECOMPOSE_FIX}`;
  findings.push(
    stays
      ? { level: "ok", text: "auto_decompose is off, so a new card starts no work." }
      : { level: "warn", text: starts },
  );
  return findings;
}

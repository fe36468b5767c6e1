import { z } from "zod";
import type { KanbanSettings } from "../../config/schema/kanban.ts";
import { answerWith, type Outcome, Refusal, type Tool, type ToolRequest } from "../../core/index.ts";
import { asAbortSignal } from "../../lib/async/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { type OwnTool, ownTool } from "../own-tool.ts";
import type { Dashboard } from "./dashboard.ts";
import { AUTO_DECOMPOSE_FIX, allowedBoards, cardsStayQueued, hasWildcard, isAllowed } from "./dashboard.ts";
import { DashboardFault } from "./exchange.ts";

interface BoardTool<Args> extends Omit<OwnTool<Args>, "server" | "run"> {
  ask(args: Args, signal: AbortSignal, request: ToolRequest): Promise<JsonObject>;
}

const READ = { effect: "read", annotations: { readOnlyHint: true, openWorldHint: false } } as const;

/** The bridge's four kanban tools. None can assign, start, approve or dispatch work. */
export function boardTools({ url, boards }: KanbanSettings, dashboard: Dashboard, timeoutMs: number): Tool[] {
  const board = z.string().describe("A slug from list_allowed_boards.");
  // In the schema, so that nobody is asked to approve a card for a board that is not allowed.
  const listedBoard = boards.length === 0 || hasWildcard(boards) ? board : z.enum([...new Set(boards)]);
  const { origin, pathname } = new URL(url);

  function on(slug: string): string {
    if (isAllowed(boards, slug)) return `?board=${slug}`;
    const nextStep = "That board is not allowed, so nothing was sent. list_allowed_boards names those that are.";
    throw new Refusal("denied", "board_not_allowed", nextStep);
  }

  const tool = <Args>({ ask, ...rest }: BoardTool<Args>) =>
    ownTool<Args>({
      ...rest,
      server: "kanban",
      address: origin + pathname,
      run(args, request) {
        const signal = AbortSignal.any([asAbortSignal(request.grant.signal), AbortSignal.timeout(timeoutMs)]);
        return ask(args, signal, request).then(answerWith, outcomeOf);
      },
    });

  return [
    tool({
      ...READ,
      name: "list_allowed_boards",
      description: "List the kanban boards that you may use.",
      input: z.object({}),
      ask: async (_args, signal) => ({ boards: await allowedBoards(boards, dashboard, signal) }),
    }),
    tool({
      ...READ,
      name: "list_board",
      description: "Get a kanban board's columns with their cards.",
      input: z.object({ board }),
      ask: async ({ board }, signal) => dashboard.ask(`/board${on(board)}`, signal),
    }),
    tool({
      ...READ,
      name: "get_task",
      description: "Get one card of a kanban board, with its comments and events.",
      // The id goes into a path, where a dot or a slash would reach another route.
      input: z.object({ board, task_id: z.string().regex(/^[A-Za-z0-9_-]{1,128}$/) }),
      ask: async ({ board, task_id }, signal) => dashboard.ask(`/tasks/${task_id}${on(board)}`, signal),
    }),
    tool({
      name: "create_queued_card",
      effect: "write",
      honoursKey: true,
      annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
      description:
        "Put a card in a kanban board's triage column, unassigned, for a person to look at. It starts no work.",
      input: z.object({ board: listedBoard, title: z.string().regex(/\S/), body: z.string().default("") }),
      async ask({ board, title, body }, signal, { idempotencyKey, recheck }) {
        const path = `/tasks${on(board)}`;
        await checkCardStaysQueued(dashboard, signal);
        const card = { title, body, triage: true, idempotency_key: idempotencyKey };
        return dashboard.ask(path, signal, { body: card, lastLook: () => holdIfStopped(recheck) }).catch((fault) => {
          // Final, or an approved card would be offered again and again until its approval ran out.
          if (fault.code !== "http_400" && fault.code !== "http_422") throw fault;
          throw new Refusal(
            "invalid_arguments",
            "card_rejected",
            "Hermes would not take this card, so none was created.",
          );
        });
      },
    }),
  ];
}

async function checkCardStaysQueued(dashboard: Dashboard, signal: AbortSignal): Promise<void> {
  const stays = await cardsStayQueued(dashboard, signal).catch((fault) => {
    if (!(fault instanceof DashboardFault)) throw fault;
    if (fault.code === "http_404") return false;
    // Whatever became of this read, the card was not sent.
    throw new DashboardFault(fault.code, fault.message);
  });
  if (stays) return;
  const nextStep = `No card was created: Hermes does not say that auto_decompose is off, and with it on Hermes starts work on a triage card by itself. ${AUTO_DECOMPOSE_FIX}`;
  throw new Refusal("denied", "auto_decompose_on", nextStep);
}

/** The look at auto_decompose, a login and a new connection all take time, in which a freeze or a cancel must hold. */
async function holdIfStopped(recheck: ToolRequest["recheck"]): Promise<void> {
  const stopped = await recheck?.();
  if (stopped) throw new DashboardFault("error:Stopped", stopped.detail, { reason: stopped.reason });
}

function outcomeOf(fault: unknown): Outcome {
  if (!(fault instanceof DashboardFault)) throw fault;
  if (fault.code === "http_404") {
    throw new Refusal(
      "invalid_arguments",
      "not_found",
      "The dashboard has no such board or card. Nothing was changed.",
    );
  }
  return { kind: fault.mayHaveActed ? "lost" : "not_sent", reason: fault.reason, detail: fault.message };
}

import { hash } from "node:crypto";
import { consoleUrl } from "../../config/settings.ts";
import { type Operator, PropylonError } from "../../core/index.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { requestCoded } from "./codes.ts";
import type { Unread } from "./kept-device.ts";
import { queue } from "./outbox.ts";
import { type MatrixPin, type MatrixSession, pinsIn } from "./session.ts";
import type { RoomEvent } from "./sync.ts";

/** A message can arrive ahead of its room key. */
const KEY_WAIT_MS = 15 * 60_000;

const DOUBTS = {
  plaintext: "it was not encrypted",
  edit: "it is an edit. Send a new message",
  no_key: "its key never reached Propylon. Send it again",
  undecryptable: "it could not be decrypted",
  unsigned_login: "it came from a login that the account's owner has not verified",
  identity_changed: "the account's identity is not the pinned one",
};

type Doubt = keyof typeof DOUBTS;

/** Deals with the operators' messages, in order. Returns those that still wait for their keys. */
export async function takeDecisions(session: MatrixSession, unread: readonly Unread[]): Promise<Unread[]> {
  const { store, log, clock, settings, device, logger } = session;
  const pins = pinsIn(settings.current);
  await device.lookUp([...new Set(unread.map(({ event }) => event.sender))]);
  const keyless: Unread[] = [];

  for (const { event, heardAt } of unread) {
    const pin = pins.find(({ user }) => user === event.sender);
    const digest = digestOf(event);
    const seen = store.read.selectFrom("matrix_heard").select("digest").where("digest", "=", digest);
    if (!pin || (await seen.executeTakeFirst())) continue;

    const verdict = await examine(session, pin, event);
    if (verdict === "no_key" && Math.abs(clock.now() - heardAt) < KEY_WAIT_MS) {
      keyless.push({ event, heardAt });
      continue;
    }
    const doubt = typeof verdict === "string" ? verdict : undefined;
    if (doubt) logger.warn({ operator: pin.operator.name, reason: doubt }, "A Matrix message was ignored.");
    // After a crash between this and the commit below it is tried again, and the ledger refuses a second decision.
    const answer = typeof verdict === "object" ? await decide(session, pin.operator, verdict) : undefined;

    await log.commit(async (tx) => {
      await tx.db.insertInto("matrix_heard").values({ digest }).execute();
      if (answer) await queue(tx, `answer ${digest}`, { kind: "answer", eventId: event.event_id, text: answer });
      if (!doubt) return;
      tx.record({ event: "matrix.ignored", operator: pin.operator.name, reason: doubt });
      const text = escapeLine(`A message from ${pin.user} decided nothing: ${DOUBTS[doubt]}.`);
      await queue(tx, `ignored ${pin.user} ${doubt}`, { kind: "news", text });
    });
  }
  return keyless;
}

/** The same for a message and any repost of it, since whoever has the account's token can send old ciphertext anew. */
function digestOf({ content, event_id }: RoomEvent): string {
  return hash("sha256", typeof content.ciphertext === "string" ? Buffer.from(content.ciphertext, "base64") : event_id);
}

/** The command that the operator provably wrote, why a message proves nothing, or undefined for other talk. */
async function examine(
  { device, room }: MatrixSession,
  pin: MatrixPin,
  event: RoomEvent,
): Promise<Command | Doubt | undefined> {
  if (event.type !== "m.room.encrypted") return commandIn(event.content) && "plaintext";
  // A deleted message has no content left.
  if (event.content.ciphertext === undefined) return undefined;
  const opened = await device.decrypt(room, event);
  if ("fault" in opened) return opened.fault;
  if (opened.event.type !== "m.room.message") return undefined;

  // The relation that marks an edit travels in plaintext, and can be stripped. `m.new_content` cannot.
  const edited = opened.event.content?.["m.new_content"];
  const command = commandIn(opened.event.content) ?? commandIn(edited);
  if (!command) return undefined;
  if (opened.signedBy === undefined) return "unsigned_login";
  if (opened.signedBy !== pin.key) return "identity_changed";
  return edited === undefined ? command : "edit";
}

function commandIn(content: unknown): Command | undefined {
  const { msgtype, body } = Object(content);
  return msgtype === "m.text" && typeof body === "string" ? readCommand(body) : undefined;
}

/** Returns why nothing was decided. A decision that is taken is reported from the log, like one made anywhere else. */
async function decide(session: MatrixSession, operator: Operator, command: Command): Promise<string | undefined> {
  const { store, approvals, settings } = session;
  if (command.verb === "unclear") return "Nothing was decided. Send `approve CODE` alone, or `deny CODE` and any note.";
  const request = await requestCoded(store.read, command.code);
  if (!request) return `Nothing was decided: no request has the code ${command.code}.`;
  if (command.verb === "approve" && !request.approvable)
    return `${request.code} cannot be approved in this room. Use ${consoleUrl(settings.current, "inbox", request.write_id)}`;

  try {
    if (command.verb === "approve") await approvals.approve(request.write_id, operator, { via: "matrix" });
    else await approvals.deny(request.write_id, operator, { via: "matrix", note: command.note });
    return undefined;
  } catch (error) {
    if (!(error instanceof PropylonError) || error.httpStatus >= 500) throw error;
    return escapeLine(`${request.code}: ${error.message}`);
  }
}

export type Command =
  | { readonly verb: "approve"; readonly code: string }
  | { readonly verb: "deny"; readonly code: string; readonly note: string | undefined }
  /** It starts like a decision and is none, so its author should be told. */
  | { readonly verb: "unclear" };

/** Older clients begin a reply by quoting what it answers, and our request spells out both commands. */
const QUOTATION = /^(?:>.*\n)+/;
const APPROVE = /^approve\s+([a-z0-9]{6})[.!]?$/i;
const DENY = /^deny\s+([a-z0-9]{6})(?:[.,:!]?\s+(.*)|[.!]?)$/is;

/** Reads a decision from a message's text. `approve` takes no further words: they might be "unless…". */
export function readCommand(body: string): Command | undefined {
  const words = body.replace(QUOTATION, "").trim();
  const [, approved] = APPROVE.exec(words) ?? [];
  if (approved) return { verb: "approve", code: approved.toUpperCase() };
  const [, denied, note] = DENY.exec(words) ?? [];
  if (denied) return { verb: "deny", code: denied.toUpperCase(), note };
  return /^(approve|deny)\b/i.test(words) ? { verb: "unclear" } : undefined;
}

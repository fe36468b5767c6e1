import type { Operator } from "../../core/index.ts";
import { mapText } from "../../lib/json/index.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import type { Span } from "../../writes/allowances/allowance.ts";
import { termsOf } from "../../writes/allowances/cover.ts";
import { spansFor } from "../../writes/allowances/give.ts";
import { holdsInWords, needsRepeat, SPAN_IN_WORDS, UNTIL_REPEATED } from "../../writes/in-words.ts";
import { warningsFor } from "../../writes/warnings.ts";
import type { Write } from "../../writes/write.ts";
import { clipped, ENDINGS, requestInWords, whyNotHere } from "../request-in-words.ts";
import type { ConnectedChat } from "./chat.ts";
import { type Block, type Button, type Message, textOf } from "./messenger.ts";
import type { Choice } from "./posts.ts";

/** Those that end with the work that asked. A longer one is more than a slip of the thumb should give. */
const SPANS_IN_CHAT: readonly Span[] = ["job", "schedule"];
const MAX_TITLE = 200;
const MAX_FACTS = 1000;

type Words = ReturnType<typeof requestInWords>;

const paragraph = (lines: readonly string[]): Block[] => (lines.length > 0 ? [{ text: lines.join("\n") }] : []);

const whole = ({ title, facts, call }: Words, foot: readonly Block[]): Block[] => [
  { text: title, style: "heading" },
  { text: facts.join("\n") },
  { text: call, style: "code" },
  ...foot,
];

const withoutCall = ({ title, facts }: Words, foot: readonly Block[]): Block[] => [
  { text: clipped(title, MAX_TITLE), style: "heading" },
  { text: clipped(facts.join("\n"), MAX_FACTS) },
  ...foot,
];

const fits = ({ messenger }: ConnectedChat, blocks: readonly Block[]) =>
  textOf(blocks).length <= messenger.limits.messageLength;

/** A pending request in one message, and the choices that what it shows is enough for. */
export async function openRequest(
  chat: ConnectedChat,
  write: Write,
  operator: Operator,
  timeZone: string | undefined,
): Promise<{ blocks: Block[]; choices: Choice[] }> {
  const [warnings, origins] = await Promise.all([warningsFor(chat, write), chat.approvals.originsOf(write)]);
  const words = requestInWords(write, chat.settings, { warnings, origins, timeZone });
  const { traced, cautions, link } = words;
  const shown = (...foot: string[]) =>
    whole(words, [...paragraph([...traced, ...cautions]), ...paragraph([...foot, link])]);

  const obstacle = whyNotHere(write, fits(chat, shown()));
  if (obstacle) {
    const why = `${obstacle}, so it can be approved only in the console.`;
    const blocks = fits(chat, shown(why)) ? shown(why) : withoutCall(words, paragraph([why, link]));
    return { blocks, choices: ["deny"] };
  }
  const spans = spansFor(write, operator, chat).filter((span) => SPANS_IN_CHAT.includes(span));
  const offered = shown(offerOf(chat, write, spans));
  // An allowance is offered only with what it would let through.
  if (spans.length > 0 && fits(chat, offered)) return { blocks: offered, choices: ["approve", "deny", ...spans] };
  return { blocks: shown(), choices: ["approve", "deny"] };
}

function offerOf({ settings }: ConnectedChat, write: Write, spans: readonly Span[]): string {
  const { held, free, hosts = null } = termsOf(write);
  const clauses = holdsInWords(write.tool, { held: mapText(held, settings.redact), free, hosts });
  const how = spans.map((span) => SPAN_IN_WORDS[span]).join(" or ");
  return escapeLine(settings.redact(`Approved ${how}, later calls pass unasked where: ${clauses.join("; ")}.`));
}

export function buttonsFor(choices: readonly Choice[], code: string): Button[][] {
  const button = (choice: Choice, label: string) =>
    choices.includes(choice) ? [{ label, data: `${choice}:${code}` }] : [];
  const spans = choices.filter((choice) => choice !== "approve" && choice !== "deny");
  return [
    [...button("approve", "Approve"), ...button("deny", "Deny")],
    ...spans.map((span) => button(span, `Approve ${SPAN_IN_WORDS[span]}`)),
  ];
}

/** The same message once the request waits no longer. It has no buttons. */
export async function requestOutcome(chat: ConnectedChat, write: Write): Promise<Message> {
  const words = requestInWords(write, chat.settings, {});
  const foot: Block[] = [{ text: escapeLine(await outcomeOf(chat, write)), style: "heading" }, { text: words.link }];
  return { blocks: fits(chat, whole(words, foot)) ? whole(words, foot) : withoutCall(words, foot) };
}

async function outcomeOf({ approvals }: ConnectedChat, write: Write): Promise<string> {
  const { id, state, decidedBy, allowanceId } = write;
  if (state === "denied") return `Denied by ${decidedBy}.`;
  const given = (await approvals.allowances({ all: true })).find(({ writeId }) => writeId === id);
  const span = given ? ` ${SPAN_IN_WORDS[given.span]}` : "";
  const approval = allowanceId
    ? `Approved by an allowance that ${decidedBy} gave.`
    : `Approved${span} by ${decidedBy}.`;
  return [decidedBy && approval, endingOf(write)].filter(Boolean).join(" ");
}

function endingOf({ state, reason, settledBy, sender, job }: Write): string | undefined {
  if (settledBy) return `Settled as ${state === "done" ? "done" : "not done"} by ${settledBy}.`;
  if (state === "unknown") return "It may have happened. Find out, and settle it in the console.";
  if (state === "approved" && reason === "frozen") return "It waits, since the gateway is frozen.";
  return state === "approved" && needsRepeat(sender, job?.id) ? UNTIL_REPEATED : ENDINGS[state];
}

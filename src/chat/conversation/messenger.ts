// All that a conversation needs of a chat service. A service's folder implements it, and knows nothing of jobs.
import { PropylonError } from "../../core/index.ts";

export interface Attachment {
  /** The service's own, for `download`. */
  readonly id: string;
  readonly name: string;
  readonly bytes?: number;
}

export interface UserMessage {
  readonly kind: "message";
  /** The user's own words. It is empty, with no attachment, for something that cannot be read, such as a sticker. */
  readonly text: string;
  readonly attachments: readonly Attachment[];
  /** Words that are not the user's: those of a forwarded message, and of the message that this one answers. */
  readonly forwarded?: string;
  readonly repliedTo?: string;
  /** The same for messages that were sent as one. */
  readonly album?: string;
}

export interface Tap {
  readonly kind: "tap";
  readonly tapId: string;
  readonly messageId: string;
  /** A client can send anything here, whatever the buttons were. */
  readonly data: string;
}

/** Something that a person did in a private chat with the bot. */
export interface Incoming {
  /** The same each time that it is delivered, and never that of another. */
  readonly id: string;
  readonly user: string;
  readonly content: UserMessage | Tap;
}

/** A paragraph. Its text is never parsed for markup, so nothing in it can leave its style. */
export interface Block {
  readonly text: string;
  /** `quote` is for an agent's words, and for nothing else. */
  readonly style?: "heading" | "quote" | "code";
}

export interface Button {
  readonly label: string;
  /** At most 64 bytes. */
  readonly data: string;
}

export interface Message {
  readonly blocks: readonly Block[];
  readonly buttons?: readonly (readonly Button[])[];
}

export const BETWEEN_BLOCKS = "\n\n";

export const textOf = (blocks: readonly Block[]): string => blocks.map(({ text }) => text).join(BETWEEN_BLOCKS);

export interface Upload {
  readonly name: string;
  readonly bytes: number;
  read(): AsyncIterable<Buffer>;
}

/** One bot, connected. Each method throws a `ChatError`. */
export interface Messenger {
  /** The bot's id. */
  readonly account: string;
  /** A message's length is in UTF-16 units. */
  readonly limits: Readonly<Record<"messageLength" | "downloadBytes" | "uploadBytes", number>>;
  /** Waits for what comes. The service delivers it again until the promise of `keep` has resolved. */
  receive(keep: (batch: readonly Incoming[]) => Promise<void>, signal: AbortSignal): Promise<void>;
  download(attachment: Attachment): AsyncIterable<Buffer>;
  /** Returns the message's id. */
  send(user: string, message: Message): Promise<string>;
  edit(user: string, messageId: string, message: Message): Promise<void>;
  upload(user: string, file: Upload): Promise<void>;
  /** Lasts about five seconds. */
  showTyping(user: string): Promise<void>;
  /** With `problem`, the person must dismiss it. */
  answerTap(tapId: string, problem?: string): Promise<void>;
  offerCommands(commands: Readonly<Record<string, string>>): Promise<void>;
}

/**
 * `blocked`: the user must write to the bot first. `rejected`: the same request will never work. `refused`: nothing will
 * until an operator acts. `unavailable` and `rate_limited` pass.
 */
export type ChatFault = "blocked" | "rejected" | "refused" | "unavailable" | "rate_limited";

/** Its message holds no token. */
export class ChatError extends PropylonError {
  readonly fault: ChatFault;
  /** How long the service has asked us to wait. */
  readonly waitMs: number | undefined;

  constructor(fault: ChatFault, message: string, waitMs?: number) {
    super(fault === "unavailable" || fault === "rate_limited" ? "unavailable" : "failed", message);
    this.fault = fault;
    this.waitMs = waitMs;
  }
}

export const faultOf = (error: unknown): ChatFault | undefined =>
  error instanceof ChatError ? error.fault : undefined;

/** How long the service has asked us to wait, if this error is such an answer. */
export const askedWaitIn = (error: unknown): number | undefined =>
  error instanceof ChatError ? error.waitMs : undefined;

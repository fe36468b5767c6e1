import type { ChatUser } from "../../config/schema/chat.ts";
import type { Settings } from "../../config/settings.ts";
import { isSameOwner, type Operator, type Owner } from "../../core/index.ts";
import type { Job } from "../../jobs/job.ts";
import type { ChatParts } from "../service.ts";
import type { Messenger } from "./messenger.ts";

/** A chat service in which people talk to an agent. */
export interface Chat extends ChatParts {
  /** As a trigger's `deliver` and a decision's `via` name it. */
  readonly service: string;
  /** Who else can read what is said there, in a sentence. */
  readonly privacy: string;
  usersIn(settings: Settings): ReadonlyMap<string, ChatUser> | undefined;
}

/** The same, on the replica that is connected. */
export interface ConnectedChat extends Chat {
  readonly messenger: Messenger;
}

/** A listed user, as today's settings have them. Look them up at each use, or a removed one would go on being served. */
export interface User {
  readonly id: string;
  readonly owner: Owner;
  readonly operator: Operator | undefined;
  readonly agent: string | undefined;
  readonly timezone: string | undefined;
}

export function findUser({ settings, usersIn }: Chat, id: string): User | undefined {
  const entry = usersIn(settings.current)?.get(id);
  if (!entry) return undefined;
  const { caller, actor = "", operator: name, agent, timezone } = entry;
  const role = name && settings.current.operators.get(name)?.role;
  return { id, owner: { caller, actor }, operator: name && role ? { name, role } : undefined, agent, timezone };
}

export const allUsers = (chat: Chat): User[] =>
  [...(chat.usersIn(chat.settings.current)?.keys() ?? [])].flatMap((id) => findUser(chat, id) ?? []);

/** Whether a job's result goes to this user. */
export function isFor({ service }: Chat, { owner, terms: { trigger } }: Job, user: User): boolean {
  const isDelivered = trigger?.deliver?.includes(service) ?? false;
  return isDelivered && isSameOwner(owner, user.owner) && (trigger?.user ?? user.id) === user.id;
}

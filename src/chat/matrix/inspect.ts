import type { Settings } from "../../config/settings.ts";
import { type Finding, PropylonError } from "../../core/index.ts";
import { publishedKey } from "./cross-signing.ts";
import { type Homeserver, homeserverAt, MatrixError, visit } from "./homeserver.ts";
import { enterRoom, type Members, membersOf } from "./room.ts";
import { type MatrixPin, pinsIn } from "./session.ts";

/** Proves `notify.matrix` for `check`. It needs no running gateway, and disturbs none. */
export async function inspectMatrix(settings: Settings): Promise<Finding[]> {
  const { matrix } = settings.notify;
  if (!matrix) return [];
  try {
    return await visit(matrix, async (server, login) => {
      const room = await enterRoom(server, matrix.room);
      const members = await membersOf(server, room);
      return [
        { level: "ok", text: `${login.user} is in the encrypted room ${matrix.room}.` },
        ...(await inspectRoom(settings, server, members, login.user)),
      ];
    });
  } catch (error) {
    if (!(error instanceof PropylonError)) throw error;
    if (error instanceof MatrixError && error.status === 429)
      return [{ level: "warn", text: "The homeserver limits logins, so Matrix was not checked. Try again later." }];
    return [{ level: "fail", text: error.message, ...(error.code === "unavailable" && { unreachable: true }) }];
  }
}

async function inspectRoom(settings: Settings, server: Homeserver, members: Members, self: string) {
  const pins = pinsIn(settings);
  const findings = await Promise.all(pins.map((pin) => inspectPin(server, members, pin)));
  if (!pins.some(({ operator }) => operator.role !== "auditor"))
    findings.push({ level: "warn", text: "No admin or approver has a Matrix key. Run `propylon matrix setup`." });

  const agents = await agentAccounts(settings);
  for (const user of members.keys()) {
    const agent = agents.get(user);
    if (agent) {
      const text = `Hermes's account ${user} (agents.${agent}) is in the approvals room. Remove it: an agent should not see or talk to its approvers there.`;
      findings.push({ level: "warn", text });
    } else if (user !== self && !pins.some((pin) => pin.user === user)) {
      const text = `${user} is in the approvals room and is no operator. It is sent no keys. If it is Hermes's account, remove it.`;
      findings.push({ level: "warn", text });
    }
  }
  return findings;
}

async function inspectPin(server: Homeserver, members: Members, { operator, user, key }: MatrixPin): Promise<Finding> {
  const published = await publishedKey(server, user);
  const who = `${operator.name} (${user})`;
  if (published !== key) {
    const text = `The identity of ${who} is ${published ?? "missing"}, not the pinned one. Ask them why, then run \`propylon matrix setup\`.`;
    return { level: "fail", text };
  }
  if (members.get(user) === "join") return { level: "ok", text: `${who} is in the room, with the pinned identity.` };
  const text = members.has(user) ? "has not accepted the invitation yet" : "is not in the room. Invite them";
  return { level: "warn", text: `${who} ${text}.` };
}

/** The managed agents by Matrix account. An attached agent's account is not ours to know. */
async function agentAccounts({ agents }: Settings): Promise<Map<string, string>> {
  const accounts = new Map<string, string>();
  for (const [name, { matrix }] of agents) {
    const { user, homeserver, token } = matrix ?? {};
    if (user) accounts.set(user, name);
    if (!homeserver || !token) continue;
    const server = homeserverAt(homeserver.replace(/\/+$/, ""), token);
    const self = await server<{ user_id: string }>("GET", "/account/whoami").catch(() => undefined);
    if (self) accounts.set(self.user_id, name);
  }
  return accounts;
}

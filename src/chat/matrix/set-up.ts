import { environmentIn } from "../../config/read-settings.ts";
import { baseUrl } from "../../config/schema/fields.ts";
import { matrixRoom, matrixUser } from "../../config/schema/matrix.ts";
import type { Settings } from "../../config/settings.ts";
import { type Ask, PropylonError } from "../../core/index.ts";
import { planSettings, readGiven } from "../plan-settings.ts";
import { publishedKey } from "./cross-signing.ts";
import { type Account, type Homeserver, path, visit } from "./homeserver.ts";
import { createRoom, enterRoom, membersOf } from "./room.ts";

const PASSWORD_VARIABLE = "PROPYLON_MATRIX_PASSWORD";

export interface Given {
  readonly homeserver?: string;
  readonly user?: string;
  readonly room?: string;
  readonly operator?: readonly string[];
}

interface Pinning {
  /** The operator's name. */
  readonly id: string;
  readonly state: "pinned" | "unconfirmed" | "no_identity";
  readonly user: string;
  readonly key: string | null;
  readonly next_step?: string;
}

/** Each answer comes from an option, or else from today's settings, or else from the person. */
export async function setUpMatrix(settings: Settings, given: Given, ask: Ask) {
  const named = operatorsNamed(settings, given.operator ?? []);
  const account = await accountFrom(settings, given, ask);

  return visit(account, async (server) => {
    const chosen =
      given.room ?? settings.notify.matrix?.room ?? (await ask.text("A room to join (leave it empty to create one)"));
    const existing = chosen ? readGiven(matrixRoom, chosen, "--room") : undefined;

    const operators: Pinning[] = [];
    for (const [name, { matrix }] of settings.operators) {
      const user = named.get(name) ?? matrix?.user ?? (await ask.text(`The Matrix id of ${name} (empty for none)`));
      if (user)
        operators.push(await pin(server, ask, name, readGiven(matrixUser, user, `The id of ${name}`), matrix?.key));
    }
    const pins = operators.flatMap(({ id, state, user, key }) => (state === "pinned" && key ? { id, user, key } : []));
    // Settings that would be refused must not leave a room behind.
    planRoom(settings, { ...account, room: existing ?? "!new" }, pins);

    const room = existing ? await enterRoom(server, existing) : await createRoom(server);
    planRoom(settings, { ...account, room: existing ?? room }, pins).save();
    const members = await membersOf(server, room);
    for (const { user } of pins)
      if (!members.has(user)) await server("POST", path`/rooms/${room}/invite`, { user_id: user });
    return { id: room, state: existing ? "joined" : "created", operators };
  });
}

function planRoom(
  settings: Settings,
  { password, ...matrix }: Account & { readonly room: string },
  pins: readonly { id: string; user: string; key: string }[],
) {
  const now = settings.notify.matrix;
  const isNew = now?.password !== password;
  return planSettings(settings, {
    edits: [
      { path: ["notify", "matrix"], now, next: { ...matrix, ...(isNew && { password: `\${${PASSWORD_VARIABLE}}` }) } },
      ...pins.map(({ id, ...next }) => ({
        path: ["operators", id, "matrix"],
        now: settings.operators.get(id)?.matrix,
        next,
      })),
    ],
    secrets: isNew ? { [PASSWORD_VARIABLE]: password } : {},
    again: `with --room '${matrix.room}'`,
  });
}

function operatorsNamed(settings: Settings, pairs: readonly string[]): Map<string, string> {
  return new Map(
    pairs.map((pair) => {
      const [, name = "", user = ""] = /^([^=]+)=(.+)$/.exec(pair) ?? [];
      if (settings.operators.has(name)) return [name, user];
      const known = [...settings.operators.keys()].join(", ") || "none yet";
      throw new PropylonError(
        "invalid",
        `--operator ${pair} must be NAME=ID, with a name from \`operators\` (${known}).`,
      );
    }),
  );
}

async function accountFrom(settings: Settings, given: Given, ask: Ask): Promise<Account> {
  const now = settings.notify.matrix;
  const url = given.homeserver ?? now?.homeserver ?? (await ask.text("The homeserver's URL"));
  const homeserver = readGiven(baseUrl, url, "--homeserver");
  const id = given.user ?? now?.user ?? (await ask.text("The Matrix id of an account for Propylon alone"));
  const user = readGiven(matrixUser, id, "--user");
  const password =
    (now?.homeserver === homeserver && now.user === user
      ? now.password
      : (now ? process.env : environmentIn(settings.source.folder))[PASSWORD_VARIABLE]) ||
    (await ask.secret(`The password of ${user}`));
  if (!password) throw new PropylonError("invalid", `Set ${PASSWORD_VARIABLE} to the password of ${user}.`);
  return { homeserver, user, password };
}

async function pin(server: Homeserver, ask: Ask, id: string, user: string, pinned?: string): Promise<Pinning> {
  const key = await publishedKey(server, user);
  if (!key) {
    const next_step = `${user} has no cross-signing identity. Have them sign in with a client that sets one up, and run this again.`;
    return { id, state: "no_identity", user, key: null, next_step };
  }
  const change = pinned ? "The identity is NOT the one that was pinned. " : "";
  const question = `${change}The homeserver says that the master key of ${user} is\n${key.replace(/.{4}/g, "$& ")}\nHas ${id} confirmed it, outside Matrix?`;
  // A changed key is just what pinning is there to catch, so only a person may accept one.
  if (key === pinned || (await ask.confirm(question, pinned === undefined))) return { id, state: "pinned", user, key };
  const next_step = `The key of ${user} was not pinned. Once ${id} has confirmed it, run this again without --yes.`;
  return { id, state: "unconfirmed", user, key, next_step };
}

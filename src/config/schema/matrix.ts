import type { z } from "zod";
import type { Parsed, Problem } from "../settings.ts";
import { baseUrl, block, seconds, text } from "./fields.ts";

export const matrixUser = text.refine(
  (id) => /^@[^\s:]+:\S+$/.test(id),
  'must be a whole Matrix id in quotes, such as "@name:example.com".',
);

export const matrixRoom = text.refine(
  (id) => /^(!\S+|#[^\s:]+:\S+)$/.test(id),
  'must be a room\'s id or alias in quotes, such as "!abc:example.com" or "#approvals:example.com".',
);

export const matrix = block({
  homeserver: baseUrl.describe("The homeserver's client API."),
  user: matrixUser.describe("An account for Propylon alone. Not Hermes's, and not a person's."),
  password: text.describe("That account's password."),
  room: matrixRoom.describe("The id or alias of an encrypted room that Hermes is not in."),
  news_seconds: seconds.default(60).describe("News of servers, tools and jobs is posted at most this often."),
});

export const matrixPin = block({
  user: matrixUser.describe("The operator's Matrix account."),
  key: text
    // Clients show a key in groups of four, or after the name of its algorithm.
    .transform((key) => key.replace(/^ed25519:|[\s=]/g, ""))
    .describe("The public half of its master cross-signing key. `propylon matrix setup` fills it in."),
});

export type MatrixSettings = z.output<typeof matrix>;

/** One account is one party: were it two, the one that asks could also approve. */
export function* matrixProblems({ agents, notify, operators }: Parsed): Generator<Problem> {
  const uses = [
    ...[...agents].map(([name, { env }]) => ({ user: env.MATRIX_USER_ID, path: ["agents", name, "env"] })),
    { user: notify.matrix?.user, path: ["notify", "matrix", "user"] },
    ...[...operators].map(([name, entry]) => ({ user: entry.matrix?.user, path: ["operators", name, "matrix"] })),
  ];
  for (const use of uses) {
    const first = uses.find(({ user }) => user?.toLowerCase() === use.user?.toLowerCase());
    if (!use.user || !first || first === use || use.path[0] === "agents") continue;
    yield { path: use.path, message: `is also the Matrix account of ${first.path.join(".")}. Give each its own.` };
  }
}

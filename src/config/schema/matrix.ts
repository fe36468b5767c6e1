import type { z } from "zod";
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

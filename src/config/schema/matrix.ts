import { baseUrl, block, text } from "./fields.ts";

export const matrix = block({
  homeserver: baseUrl,
  user: text.describe("Propylon's own account. Not Hermes's."),
  password: text,
  room: text.describe("An encrypted room that Hermes is not in."),
});

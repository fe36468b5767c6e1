import { baseUrl, block, names, text } from "./fields.ts";

export const kanban = block({
  url: baseUrl.describe("Hermes's dashboard."),
  token: text.optional().describe("Its session token, on loopback."),
  username: text.optional().describe("Its login, on any other address."),
  password: text.optional(),
  boards: names.default([]).describe("The boards that callers may use."),
});

import { z } from "zod";
import { operatorView } from "./route.ts";

export const signInBody = z.object({ token: z.string().trim().describe("An operator's token.") });

const json = (schema: z.ZodType) => ({ content: { "application/json": { schema: z.toJSONSchema(schema) } } });
const query = (name: string, description: string) => ({ name, in: "query", description, schema: { type: "string" } });
const says = (description: string, body?: z.ZodType) => ({ description, ...(body && json(body)) });
const open = (summary: string, responses: object, more = {}) => ({ summary, security: [], ...more, responses });

const greeting = z.object({
  operator: operatorView.nullable(),
  problem: z.string().nullable(),
  methods: z.array(z.enum(["token", "oidc", "access"])),
});

/** The OpenAPI path items of the sign-in handler, below `/api`. None needs a credential. */
export const signInPaths = () => ({
  "/sign-in": {
    get: open("Say who is signed in, and which ways in there are", {
      200: says("`problem` says why a credential that came with the request was not accepted.", greeting),
    }),
    post: open(
      "Trade an operator's token for a session cookie",
      {
        200: says("Signed in.", z.object({ operator: operatorView })),
        401: says("The token is no operator's."),
        429: says("The token is no operator's, and many have been tried."),
      },
      { requestBody: { required: true, ...json(signInBody) } },
    ),
  },
  "/sign-in/oidc": {
    get: open(
      "Send the browser to the OIDC provider",
      { 303: says("To the provider.") },
      { parameters: [query("next", "The path on this gateway to come back to.")] },
    ),
  },
  "/sign-in/oidc/callback": {
    get: open(
      "Take the browser back from the OIDC provider",
      { 303: says("Signed in, and on to `next`."), 401: says("A page that says why not.") },
      { parameters: [query("code", "From the provider."), query("state", "From the provider.")] },
    ),
  },
  "/sign-out": {
    post: open("End the session", {
      200: says(
        "`next` is where to go to sign out of Cloudflare Access too.",
        z.object({ next: z.string().nullable() }),
      ),
    }),
  },
});

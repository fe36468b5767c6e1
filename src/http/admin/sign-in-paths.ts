import { z } from "zod";
import { operatorView } from "./fields.ts";

export const signInBody = z.object({ token: z.string().trim().describe("An operator's token.") });

const json = (schema: z.ZodType) => ({ content: { "application/json": { schema: z.toJSONSchema(schema) } } });
const query = (name: string, description: string) => ({ name, in: "query", description, schema: { type: "string" } });

/** The OpenAPI path items of the sign-in door, below `/api`. None needs a credential. */
export const signInPaths = () => ({
  "/sign-in": {
    get: {
      summary: "Say who is signed in, and which ways in there are",
      security: [],
      responses: {
        200: {
          description: "`problem` says why a credential that came with the request was not accepted.",
          ...json(
            z.object({
              operator: operatorView.nullable(),
              problem: z.string().nullable(),
              methods: z.array(z.enum(["token", "oidc", "access"])),
            }),
          ),
        },
      },
    },
    post: {
      summary: "Trade an operator's token for a session cookie",
      security: [],
      requestBody: { required: true, ...json(signInBody) },
      responses: {
        200: { description: "Signed in.", ...json(z.object({ operator: operatorView })) },
        401: { description: "The token is no operator's." },
        429: { description: "The token is no operator's, and many have been tried." },
      },
    },
  },
  "/sign-in/oidc": {
    get: {
      summary: "Send the browser to the OIDC provider",
      security: [],
      parameters: [query("next", "The path on this gateway to come back to.")],
      responses: { 303: { description: "To the provider." } },
    },
  },
  "/sign-in/oidc/callback": {
    get: {
      summary: "Take the browser back from the OIDC provider",
      security: [],
      parameters: [query("code", "From the provider."), query("state", "From the provider.")],
      responses: {
        303: { description: "Signed in, and on to `next`." },
        401: { description: "A page that says why not." },
      },
    },
  },
  "/sign-out": {
    post: {
      summary: "End the session",
      security: [],
      responses: {
        200: {
          description: "`next` is where to go to sign out of Cloudflare Access too.",
          ...json(z.object({ next: z.string().nullable() })),
        },
      },
    },
  },
});

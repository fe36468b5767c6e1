import { mintToken } from "../setup/draft.ts";
import { type DefineVerb, print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(() => {
    const client = { id: `propylon-${mintToken().slice(0, 16)}`, state: "minted", secret: mintToken() };
    print(
      command,
      client,
      ({ id, secret }) => `OAUTH_CLIENT_ID=${id}
OAUTH_CLIENT_SECRET=${secret}
# Nothing was saved. Put the secret in .env, and this in propylon.yaml:
#   oauth: { clients: { ${id}: { secret: "\${OAUTH_CLIENT_SECRET}", caller: NAME } } }`,
    );
  });
};

import { mintToken } from "../setup/draft.ts";
import { type DefineVerb, print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(() => {
    print(
      command,
      { id: "MCP_BEARER_TOKEN", state: "minted", token: mintToken() },
      ({ id, token }) => `${id}=${token}
# Nothing was saved. Put this line in .env, and give a caller \`token: \${${id}}\` in propylon.yaml.
# \`propylon tokens create CALLER\` issues one that needs no edit, and can be revoked.`,
    );
  });
};

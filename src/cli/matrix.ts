import { CHAT_SERVICES } from "../chat/index.ts";
import { askAtTerminal, askNobody } from "./ask.ts";
import { type DefineVerb, print, settingsOf, table } from "./command.ts";

export const define: DefineVerb = (command) => {
  const setup = command
    .command("setup")
    .description("Log in, create or join the approvals room, and pin each operator's identity")
    .option("--homeserver <url>", "the homeserver's client API")
    .option("--user <id>", "Propylon's own account; its password is asked for, or read from PROPYLON_MATRIX_PASSWORD")
    .option("--room <room>", "the id or alias of an encrypted room to join (default: the current one, or a new one)")
    .option("--operator <name=id...>", "an operator's Matrix account, such as oncall=@oncall:example.com")
    .option("-y, --yes", "ask nothing, and pin new operators' keys as the homeserver shows them")
    .action(async (given) => {
      const result = await CHAT_SERVICES.matrix.setUp(
        settingsOf(setup),
        given,
        given.yes ? askNobody : askAtTerminal(),
      );
      print(setup, result, ({ id, state, operators }) =>
        [
          `The encrypted room ${id} was ${state}, and the settings are saved.`,
          table(
            ["OPERATOR", "ACCOUNT", "MASTER KEY", "STATE"],
            operators.map(({ id, user, key, state }) => [id, user, key ?? "", state]),
          ),
          ...operators.flatMap(({ next_step }) => next_step ?? []),
          "Have each operator accept the invitation, then restart the gateway.",
        ].join("\n\n"),
      );
      if (result.operators.some(({ state }) => state !== "pinned")) process.exitCode = 1;
    });
};

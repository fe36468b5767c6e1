import { messageOf, PropylonError } from "../core/errors.ts";
import type { ExplanationView } from "../http/admin/routes/callers.ts";
import { parseJson } from "../lib/json/parse.ts";
import type { Json } from "../lib/json/value.ts";
import { inert } from "../lib/text/escape.ts";
import { apiOf } from "./api-client.ts";
import type { DefineVerb } from "./command.ts";
import { print } from "./command.ts";

interface Options {
  readonly as?: string;
  readonly actor?: string;
  readonly args?: string;
  readonly inJob?: boolean;
}

export const define: DefineVerb = (command) => {
  command
    .argument("<tool>", "its listed name")
    .argument("[arguments]", "the call's arguments, as a JSON object")
    .option("--args <json>", "the same, as an option")
    .option("--as <caller>", "who calls; needed where there are several callers")
    .option("--actor <actor>", "for whom")
    .option("--in-job", "as one of the caller's jobs, under job_tools")
    .action(async (tool: string, given: string | undefined, { as: caller, actor, args = given, inJob }: Options) => {
      const body = { tool, caller, actor, arguments: argumentsOf(args ?? "{}"), in_job: inJob };
      const explained = await apiOf(command).json<ExplanationView>("POST", "/explain", body);
      print(command, explained, ({ state, explanation }) => inert(`${state}: ${explanation}`));
    });
};

function argumentsOf(text: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw new PropylonError(
      "invalid",
      `${messageOf(error)} Give the arguments as one quoted object, such as '{"path": "/drafts/a"}'.`,
    );
  }
}

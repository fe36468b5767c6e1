import type { CallerSettings } from "../config/schema/people.ts";
import { PropylonError } from "../core/errors.ts";
import { admits } from "../lib/text/wildcard.ts";
import type { Knock } from "./identity.ts";

// No comma, since that is how a header that was sent twice arrives, and `family-*` would admit the pair.
const ONE_NAME = /^[\x20-\x2b\x2d-\x7e]{1,200}$/;

/** The end user that a request names, if its caller may act for them. Empty for a caller that acts for nobody. */
export function actorOf(request: Knock, { actors }: CallerSettings): string {
  const actor = String(request.headers["x-agentkeys-actor"] ?? "");
  const refuse = (message: string) => new PropylonError("forbidden", message);
  if (actors === undefined) {
    if (actor === "") return "";
    throw refuse(
      "This caller acts for nobody. Leave out X-AgentKeys-Actor, or give the caller `actors` in the settings.",
    );
  }
  if (actor === "") throw refuse("This caller must name its end user in the X-AgentKeys-Actor header.");
  if (!ONE_NAME.test(actor))
    throw refuse("X-AgentKeys-Actor must be one name of up to 200 printable ASCII characters, with no comma.");
  if (!admits(actors, actor))
    throw refuse(`This caller may not act for "${actor}". See its \`actors\` in the settings.`);
  return actor;
}

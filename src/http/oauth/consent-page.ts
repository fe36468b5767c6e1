import type { Client } from "oidc-provider";
import type { CallerSettings } from "../../config/schema/people.ts";
import type { Settings } from "../../config/settings.ts";
import { dollars, type Operator } from "../../core/index.ts";
import { isLoopback } from "../../lib/net/loopback.ts";
import { admits } from "../../lib/text/wildcard.ts";
import { type Html, html, page } from "../page.ts";

export const MAX_DEVICE = 100;

export interface ConsentRequest {
  readonly operator: Operator | null;
  readonly problem: string | null;
}

interface Consent extends ConsentRequest {
  /** The page's own address. */
  readonly here: string;
  readonly client: Client;
  readonly redirectUri: string;
  readonly settings: Settings;
}

export function consentPage(consent: Consent): string {
  const { operator, problem } = consent;
  return page(
    "An app asks to connect",
    html`${request(consent)}${problem && html`<p class="bad" role="alert">${problem}</p>`}
    ${operator?.role === "admin" ? decision(consent, operator) : signIn(consent)}`,
  );
}

function request({ client, redirectUri }: Consent): Html {
  // A host is shown in its ASCII form, in which look-alike letters give themselves away.
  const to = new URL(redirectUri);
  const place =
    /^https?:$/.test(to.protocol) && isLoopback(to.hostname)
      ? "A program on this device"
      : to.protocol === "https:"
        ? to.host
        : `The app that opens ${to.protocol}// links`;
  const source = URL.canParse(client.clientId)
    ? html`As described by <strong>${new URL(client.clientId).host}</strong>.`
    : "It chose this name itself, and nothing confirms it.";
  return html`<dl>
    <dt>Who is asking</dt>
    <dd><strong><bdi>${client.clientName?.slice(0, 100) ?? "An app with no name"}</bdi></strong><small>${source}</small></dd>
    <dt>Where its access will go</dt>
    <dd><strong>${place}</strong><small>${to.href}</small></dd>
  </dl>`;
}

function signIn({ operator, here, settings }: Consent): Html {
  const next = encodeURIComponent(here);
  return html`<form method="post" action="${here}">
    <p>${operator ? `You are signed in as ${operator.name}, an ${operator.role}. Only an admin can decide this.` : "Sign in as an admin to decide. That grants nothing yet."}</p>
    <label class="field">Admin token<input name="token" type="password" autocomplete="current-password" required></label>
    <div class="actions">
      <button class="primary">Sign in</button>
      ${settings.oidc && html`<a class="button" href="/api/sign-in/oidc?next=${next}">Use ${new URL(settings.oidc.issuer).host}</a>`}
    </div>
  </form>`;
}

/** Enter presses a form's first button, so that must not be Deny. */
function decision({ here, settings: { callers, models } }: Consent, operator: Operator): Html {
  return html`<form method="post" action="${here}">
    <fieldset>
      <legend>It will act as</legend>
      ${[...callers].map(([name, caller]) => choice(name, caller, [...models.keys()], callers.size === 1))}
      ${callers.size === 0 && html`<p class="bad">The settings have no caller. Add one, run <code>propylon reload</code>, and load this page again.</p>`}
    </fieldset>
    ${callers.size > 0 && html`<label class="field">Device (optional)<input name="device" maxlength="${String(MAX_DEVICE)}" placeholder="Work laptop" autocomplete="off"></label>`}
    <p class="warn">Allow this only if you have just begun to connect this app yourself. If someone sent you this link, the access would go to them.</p>
    <div class="actions">
      ${callers.size > 0 && html`<button name="decision" value="allow" class="primary">Allow</button>`}
      <button name="decision" value="deny" formnovalidate>Deny</button>
    </div>
    <p class="quiet">Signed in as ${operator.name}. You can revoke this at any time, under Access in the console.</p>
  </form>`;
}

function choice(name: string, caller: CallerSettings, allModels: readonly string[], chosen: boolean): Html {
  const { tools, job_tools, actors, limits } = caller;
  const models = allModels.filter((model) => admits(caller.models, model));
  const listed = (names: readonly string[]) =>
    names.map((one) => (one === "*" ? "every tool" : one)).join(", ") || "nothing";
  const daily = dailyLimits(caller);
  return html`<label class="choice">
    <input type="radio" name="caller" value="${name}" required ${chosen && html`checked`}>
    <span><strong>${name}</strong>
      <small>May call ${listed(tools)}${listed(job_tools) !== listed(tools) && `; its jobs ${listed(job_tools)}`}.</small>
      <small>${`Up to ${dollars(limits.job_usd)} a job, ${daily ? `and ${daily}` : "with no daily limit"}.`}${actors && " The app must send X-AgentKeys-Actor."}</small>
      ${models.length > 0 && html`<small><strong>May also spend on <code>/v1</code></strong>, by calling ${models.length === 1 ? "the model" : "the models"} ${models.join(", ")} outside any job. ${daily ? "Only the daily limit applies there." : "Nothing limits what it spends there."}</small>`}
    </span>
  </label>`;
}

function dailyLimits({ actors, limits: { day_usd, actor_day_usd, day_tokens } }: CallerSettings): string {
  return [
    day_usd !== undefined && `${dollars(day_usd)} a day`,
    actor_day_usd !== undefined && `${dollars(actor_day_usd)} a day${actors ? " for each actor" : ""}`,
    day_tokens !== undefined && `${day_tokens.toLocaleString("en-US")} tokens a day`,
  ]
    .filter(Boolean)
    .join(", ");
}

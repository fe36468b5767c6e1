import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { PropylonError } from "../core/index.ts";
import { escapeLine } from "../lib/text/escape.ts";

/** In the console's colours. */
const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f7f6f2, #141413);
  --card: light-dark(#fff, #1d1d1b);
  --well: light-dark(#f3f1ec, #282825);
  --line: light-dark(#e3e0d8, #3c3b37);
  --ink: light-dark(#1c1b19, #f0eee8);
  --quiet: light-dark(#625f57, #aaa69c);
  --warn: light-dark(#835200, #ecbb62);
  --bad: light-dark(#ad2c21, #f59a8e);
}
* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  display: grid; place-content: center; grid-template-columns: minmax(0, 30rem); gap: 1rem; min-height: 100dvh; padding: 1.5rem 1rem;
  background: var(--page); color: var(--ink); font: 1rem/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere;
}
header { display: flex; align-items: center; gap: .5rem; padding-inline: .25rem; font-weight: 600; letter-spacing: .01em; }
header svg { width: 1.5rem; border-radius: .33rem; background: var(--ink); fill: var(--page); }
main, form { display: grid; gap: 1.1rem; }
main { padding: clamp(1.25rem, 5vw, 2rem); border: 1px solid var(--line); border-radius: .9rem; background: var(--card); }
h1 { font-size: 1.35rem; line-height: 1.25; letter-spacing: -.01em; }
a { color: var(--ink); }
small, dt, .quiet { color: var(--quiet); font-size: .875rem; }
small { display: block; }
dl { padding: .9rem 1rem; border-radius: .6rem; background: var(--well); }
dd + dt { margin-top: .7rem; }
dd strong, label strong, legend, .field { font-weight: 600; }
.warn, .bad { padding: .7rem 1rem; border-radius: .6rem; background: color-mix(in srgb, currentcolor 10%, var(--card)); font-size: .9rem; }
.warn { color: var(--warn); }
.bad { color: var(--bad); }
fieldset { display: grid; gap: .5rem; padding: 0; border: 0; }
legend { margin-bottom: .5rem; padding: 0; }
.choice { display: flex; gap: .75rem; padding: .7rem .9rem; border: 1px solid var(--line); border-radius: .6rem; cursor: pointer; }
.choice:has(:checked) { border-color: var(--ink); background: var(--well); }
.choice input { flex: none; width: 1.1rem; height: 1.1rem; margin-top: .2rem; accent-color: var(--ink); }
.field { display: grid; gap: .35rem; }
.field input, button, .button { min-height: 2.75rem; padding: .55rem .9rem; border: 1px solid var(--line); border-radius: .6rem; font: inherit; }
.field input { border-color: var(--quiet); background: var(--card); color: inherit; }
.actions { display: flex; flex-wrap: wrap; gap: .6rem; }
button, .button { flex: 1 1 8rem; background: none; color: inherit; font-weight: 600; text-align: center; text-decoration: none; cursor: pointer; }
.button { flex-basis: 100%; }
button:hover, .button:hover { background: var(--well); }
button.primary { border-color: var(--ink); background: var(--ink); color: var(--card); }
button.primary:hover { opacity: .88; }
:focus-visible { outline: 2px solid var(--ink); outline-offset: 2px; }
`;

/** Markup of our own. Only `html` makes one, so text from outside cannot pass for it. */
export interface Html {
  readonly markup: string;
}

type Part = string | Html | readonly Html[] | false | null | undefined;

function render(part: Part): string {
  if (!part) return "";
  if (typeof part === "string") return escapeLine(part).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return "markup" in part ? part.markup : part.map(render).join("");
}

/** A template in which every string stays text. */
export function html(literals: TemplateStringsArray, ...parts: Part[]): Html {
  return { markup: literals.map((literal, index) => literal + render(parts[index])).join("") };
}

const styleHash = createHash("sha256").update(STYLE).digest("base64");

export const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  // No `form-action`: browsers hold every later redirect to it, and a client's callback may pass the code on anywhere.
  "content-security-policy": `default-src 'none'; style-src 'sha256-${styleHash}'; base-uri 'none'; frame-ancestors 'none'`,
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  // Under `no-referrer` our own forms would arrive with `Origin: null`.
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

/** A page outside the console, for signing in and consenting. It runs no script and loads nothing. */
export function page(title: string, body: Html): string {
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · Propylon</title>
<style>${{ markup: STYLE }}</style>
</head>
<body>
<header><svg viewBox="0 0 32 32" aria-hidden="true"><path d="M16 6l11 5v2H5v-2zM7 15h4v11H7zM21 15h4v11h-4z"/></svg>Propylon</header>
<main><h1>${title}</h1>${body}</main>
</body>
</html>`.markup;
}

export function problemPage(title: string, message: string): string {
  return page(title, html`<p>${message}</p><p><a href="/">Go to the console</a></p>`);
}

export function redirect(response: ServerResponse, location: string, cookies: readonly string[] = []): void {
  response.writeHead(303, { location, "set-cookie": [...cookies], "cache-control": "no-store" }).end();
}

type Step = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** For a step that a person's browser takes: its errors are shown as a page, not as JSON. */
export function withProblemPage(title: string, step: Step): Step {
  return (request, response) =>
    step(request, response).catch((error) => {
      if (!(error instanceof PropylonError) || response.headersSent) throw error;
      response.writeHead(error.httpStatus, PAGE_HEADERS).end(problemPage(title, error.message));
    });
}

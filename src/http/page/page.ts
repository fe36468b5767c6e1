import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { PropylonError } from "../../core/index.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { STYLE } from "./style.ts";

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

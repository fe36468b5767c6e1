import { SHORTEST } from "./secrets.ts";

/**
 * Returns a function that blanks the secrets out of text or JSON text, also in their JSON- and URL-escaped forms.
 * It costs one pass over the text, however many secrets there are.
 */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const forms = new Set(
    secrets.flatMap((secret) => [
      secret,
      JSON.stringify(secret).slice(1, -1),
      encodeURIComponent(secret.toWellFormed()),
    ]),
  );
  const byStart = new Map<string, string[]>();
  // Marks each run of four characters among a form's first eight. Any eight in a row hold a run that starts at a multiple of five.
  const marks = new Marks();
  for (const form of [...forms].sort((one, other) => other.length - one.length)) {
    const start = form.slice(0, SHORTEST);
    byStart.set(start, [...(byStart.get(start) ?? []), form]);
    for (let at = 0; at <= SHORTEST - 4; at++) marks.add(form, at);
  }

  return (text) => {
    let clean = "";
    let from = 0;
    for (let probe = 0; forms.size > 0 && probe + 4 <= text.length; probe += SHORTEST - 3) {
      if (!marks.has(text, probe)) continue;
      for (let at = Math.max(from, probe - (SHORTEST - 4)); at <= probe; at++) {
        if (at < from || !marks.has(text, at) || !marks.has(text, at + SHORTEST - 4)) continue;
        const form = byStart.get(text.slice(at, at + SHORTEST))?.find((candidate) => text.startsWith(candidate, at));
        if (!form) continue;
        clean += `${text.slice(from, at)}[redacted]`;
        from = at + form.length;
      }
    }
    return from === 0 ? text : clean + text.slice(from);
  };
}

/** A set of runs of four characters, which may claim one that it was never given. A bit for each, to stay in the processor's cache. */
class Marks {
  readonly #bits = new Uint8Array(1 << 17);

  add(text: string, at: number): void {
    const run = runAt(text, at);
    this.#bits[run >>> 3] = (this.#bits[run >>> 3] ?? 0) | (1 << (run & 7));
  }

  has(text: string, at: number): boolean {
    const run = runAt(text, at);
    return ((this.#bits[run >>> 3] ?? 0) & (1 << (run & 7))) !== 0;
  }
}

function runAt(text: string, at: number): number {
  const packed =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(packed, 0x9e3779b1) >>> 12;
}

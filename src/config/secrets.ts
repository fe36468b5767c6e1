const SECRET_NAME =
  /(^|[^a-z])(key|pat|pass|pwd|auth)($|[^a-z])|api_?key|token(?!s)|secret|password|credential|authorization|cookie/i;
// Anything shorter would also blank out ordinary words.
const SHORTEST = 8;

/**
 * The secrets in a settings file: values under a key or from a variable that is named like one, and those
 * inside URLs and command lines. A path or a host that came from `${NAME}` is no secret, and stays readable in results.
 */
export function findSecrets(data: unknown, interpolated: ReadonlyMap<string, string>): string[] {
  const found = new Set<string>();
  const add = (value: string) => found.add(value.replace(/^(Bearer|Basic|Token)\s+/i, "").trim());
  for (const [name, value] of interpolated) if (SECRET_NAME.test(name) && !isPath(value)) add(value);

  (function walk(value: unknown, key: string, inHeaders: boolean): void {
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries())
        walk(item, /^--?[\w-]+$/.exec(String(value[index - 1]))?.[0] ?? "", false);
    } else if (typeof value === "object" && value !== null) {
      // An operator's Matrix key is public, and has to be shown for confirmation.
      for (const [name, item] of Object.entries(value))
        if (!(key === "matrix" && name === "key")) walk(item, name, key.endsWith("headers"));
    } else if (typeof value === "string") {
      if (SECRET_NAME.test(key) && !isPath(value) && !value.includes("{actor}")) add(value);
      if (inHeaders) for (const part of interpolated.values()) if (value.includes(part)) add(part);
      for (const [, name = "", secret = ""] of value.matchAll(/(?:^--?|[?&])([\w-]+)=([^&\s]+)/g))
        if (SECRET_NAME.test(name)) add(secret);
      add(/^\w+:\/\/[^/:@]*:([^/@]+)@/.exec(value)?.[1] ?? "");
    }
  })(data, "", false);

  return [...found].filter((secret) => secret.length >= SHORTEST);
}

const isPath = (value: string) =>
  /^[.~]?(\/[\w.-]+){2,}$/.test(value) && /\.\w+$|^\/(home|etc|run|var|Users)\//.test(value);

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
  const marks = new Uint8Array(forms.size === 0 ? 0 : 1 << 20);
  for (const form of [...forms].sort((one, other) => other.length - one.length)) {
    const start = form.slice(0, SHORTEST);
    byStart.set(start, [...(byStart.get(start) ?? []), form]);
    for (let at = 0; at <= SHORTEST - 4; at++) marks[runAt(form, at)] = 1;
  }

  return (text) => {
    let clean = "";
    let from = 0;
    for (let probe = 0; marks.length > 0 && probe + 4 <= text.length; probe += SHORTEST - 3) {
      if (marks[runAt(text, probe)] === 0) continue;
      for (let at = Math.max(from, probe - (SHORTEST - 4)); at <= probe; at++) {
        const form =
          at >= from && byStart.get(text.slice(at, at + SHORTEST))?.find((candidate) => text.startsWith(candidate, at));
        if (!form) continue;
        clean += `${text.slice(from, at)}[redacted]`;
        from = at + form.length;
      }
    }
    return from === 0 ? text : clean + text.slice(from);
  };
}

function runAt(text: string, at: number): number {
  const packed =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 8) ^
    (text.charCodeAt(at + 2) << 16) ^
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(packed, 0x9e3779b1) >>> 12;
}

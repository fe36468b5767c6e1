import { loginIn } from "../contracts/url-login.ts";

const SECRET_NAME =
  /(^|[^a-z])(key|pat|pass|pwd|auth)($|[^a-z])|api_?key|token(?!s)|secret|password|credential|authorization|cookie/i;
/** Anything shorter would also blank out ordinary words. */
export const SHORTEST = 8;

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
      // The form in which it travels, and so may be echoed.
      if (/^https?:/i.test(value) && URL.canParse(value)) add(loginIn(new URL(value)) ?? "");
    }
  })(data, "", false);

  return [...found].filter((secret) => secret.length >= SHORTEST);
}

const isPath = (value: string) =>
  /^[.~]?(\/[\w.-]+){2,}$/.test(value) && /\.\w+$|^\/(home|etc|run|var|Users)\//.test(value);

// No secret goes into a sandbox: neither one of the settings, nor a value that is only named like one.
import { REDACTED } from "../../config/redactor.ts";
import { findSecrets } from "../../config/secrets.ts";
import { type Json, mapText } from "../../lib/json/index.ts";

type Redact = (text: string) => string;

export function envWithoutSecrets(env: Readonly<Record<string, string>>, redact: Redact): Record<string, string> {
  const isSecret = (name: string, value: string) =>
    redact(value) !== value || findSecrets({ [name]: value }, new Map()).size > 0;
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !isSecret(name, value)));
}

export function blankSecrets<Value extends Json>(value: Value, redact: Redact): Value {
  const secrets = findSecrets(value, new Map());
  return mapText(value, (text) => (secrets.has(text) ? REDACTED : redact(text)));
}

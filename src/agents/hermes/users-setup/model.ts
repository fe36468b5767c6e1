import { isJsonObject, type Json, type JsonObject, objectOf, objectsOf, textOf } from "../../../lib/json/index.ts";
import { type ApiName, isNearby } from "../../../models/providers.ts";
import type { UsersModel } from "../../users-setup.ts";
import type { Folder } from "./folder.ts";
import { CUSTOM, PROVIDERS, type Provider, SIGNS_IN } from "./providers.ts";

const APIS: Readonly<Record<string, ApiName>> = { codex_responses: "responses", anthropic_messages: "anthropic" };
/** Placeholders, a variable that is not set, and the token of a Claude subscription. */
const NO_KEY =
  /^(.{0,3}|changeme|your.api.key(.here)?|placeholder|example|dummy|null|none|no-key-required)$|\$\{|^sk-ant-oat/i;
const INSTEAD = "Put a provider's API key under `models`.";

type Key = UsersModel["key"];
type Endpoint = Omit<UsersModel, "context">;

/** The `model` of its config, in which a bare name is allowed too. */
export function modelIn({ config }: Folder): JsonObject {
  const block = isJsonObject(config.model) ? config.model : { default: config.model };
  return { ...block, default: textOf(block.default || block.model).trim() };
}

/** The model that this Hermes thinks with. A key goes only with its own provider, or with the address that it is set for. */
export function readModel(given: Folder): UsersModel | undefined {
  // Hermes also takes OpenRouter's key under OpenAI's name.
  const { OPENAI_API_KEY: key } = given.env;
  const folder = key?.startsWith("sk-or-") ? { ...given, env: { OPENROUTER_API_KEY: key, ...given.env } } : given;
  const block = modelIn(folder);
  const auth = objectOf(folder.json("auth.json"));
  const named = (textOf(block.provider) || folder.env.HERMES_INFERENCE_PROVIDER || "auto").trim().toLowerCase();
  const name = named === "auto" ? chosenByItself(folder, block, auth) : named;
  if (!name) return block.default ? folder.leave(`The model ${block.default}`, "No key for it was found.") : undefined;

  const leave = (why: string) => folder.leave(`The model ${block.default || "in use"}, from ${name}`, why);
  const entry = customEntry(folder, name);
  const provider = PROVIDERS.find(({ names }) => names.includes(name));
  let endpoint: Endpoint;
  if (provider && (!entry || provider.names[0] === name)) {
    endpoint = atProvider(folder, provider, block, auth);
    if (!endpoint.key && provider.names[0] !== "lmstudio")
      return leave(
        `${provider.keys[0]} is not set to an API key, and a subscription's sign-in cannot be copied. ${INSTEAD}`,
      );
  } else if (entry || CUSTOM.test(name)) endpoint = atCustom(folder, entry, block, auth);
  else if (SIGNS_IN.test(name)) return leave(`It is used through a sign-in, which cannot be copied. ${INSTEAD}`);
  else return leave(`That provider is not known here. ${INSTEAD}`);

  if (!hostOf(endpoint.url)) return leave("Its address is missing, or is not a URL.");
  if (!endpoint.model && !isNearby(endpoint.url)) return leave("The config does not name the model.");
  return { ...inOurForm(endpoint), context: Number(block.context_length) || undefined };
}

const hostOf = (url: Json | undefined) => (URL.canParse(textOf(url)) ? new URL(textOf(url)).host : undefined);
const providerAt = (url: Json | undefined) => PROVIDERS.find((one) => one.url && hostOf(one.url) === hostOf(url));

const keyNamed = (name: string, value: Json | undefined): Key =>
  NO_KEY.test(textOf(value).trim()) ? undefined : { name, value: textOf(value).trim() };

/** What `hermes auth add` has stored. */
const pooled = (auth: JsonObject, pool: string): JsonObject | undefined =>
  objectsOf(objectOf(auth.credential_pool)[pool])
    .filter(({ auth_type, access_token }) => auth_type === "api_key" && keyNamed("", access_token))
    .sort((one, other) => Number(one.priority) - Number(other.priority))[0];

const keyInEnv = ({ env }: Folder, names: readonly string[]): Key =>
  names.map((name) => keyNamed(name, env[name])).find(Boolean);

function chosenByItself(folder: Folder, { base_url }: JsonObject, auth: JsonObject): string | undefined {
  if (base_url && providerAt(base_url)?.names[0] !== "openrouter") return "custom";
  const keyed = PROVIDERS.find(({ names: [name = ""], keys }) => keyInEnv(folder, keys) ?? pooled(auth, name));
  return keyed?.names[0] ?? textOf(auth.active_provider);
}

function atProvider(folder: Folder, provider: Provider, block: JsonObject, auth: JsonObject): Endpoint {
  const [name = ""] = provider.names;
  const inEnv = keyInEnv(folder, provider.keys);
  const stored = inEnv ? undefined : pooled(auth, name);
  const key = inEnv ?? keyNamed(provider.keys[0] ?? "", stored?.access_token);
  // After a change of provider, the config can still have the address of the last one.
  const owner = providerAt(block.base_url);
  const isStale = name === "openrouter" || !block.provider || (owner && hostOf(owner.url) !== hostOf(provider.url));
  const probed = objectOf(objectOf(objectOf(auth.providers)[name]).detected_endpoint).base_url;
  const byKey = key?.value.startsWith("sk-kimi-") && "https://api.kimi.com/coding";
  const moved = [!isStale && block.base_url, folder.env[provider.urlVariable], stored?.base_url, probed, byKey]
    .map(textOf)
    .find((url) => url && url !== provider.url);
  const model = nameAt(provider, textOf(block.default));
  return { url: moved ?? provider.url, key, model, api: APIS[textOf(block.api_mode)] ?? apiByModel(name, model) };
}

/** Hermes takes OpenRouter's spelling of a model at the provider itself too. */
function nameAt({ names, url }: Provider, given: string): string {
  const [prefix = "", ...rest] = given.split("/");
  const isOwn = names.includes(prefix) || names.includes(`${prefix}-api`);
  const hasOthersModels = /openrouter|nvidia|huggingface|arcee/.test(url);
  const name = isOwn && rest.length > 0 && !hasOthersModels ? rest.join("/") : given;
  return name.startsWith("claude-") && /anthropic|opencode/.test(url) ? name.replaceAll(".", "-") : name;
}

function apiByModel(provider: string, model: string): ApiName | undefined {
  if (provider === "anthropic") return "anthropic";
  if (provider === "opencode-zen" && model.startsWith("gpt-")) return "responses";
  const asClaude = provider === "opencode-go" ? /^(minimax-|qwen)/ : /^(claude-|qwen)/;
  return provider.startsWith("opencode") && asClaude.test(model) ? "anthropic" : undefined;
}

const plain = (name: Json | undefined) =>
  textOf(name)
    .trim()
    .toLowerCase()
    .replaceAll(" ", "-")
    .replace(/^custom:/, "");

const addressOf = ({ base_url, api, url }: JsonObject) => textOf(base_url || api || url).replace(/\/+$/, "");

/** An endpoint that the config lists by name. A bare `custom` is the one at the model's address. */
function customEntry(folder: Folder, name: string): JsonObject | undefined {
  const { providers, custom_providers } = folder.config;
  const entries: JsonObject[] = [
    ...Object.entries(objectOf(providers)).map(([id, entry]) => ({ id, name: id, ...objectOf(entry) })),
    ...objectsOf(custom_providers),
  ];
  const usable = entries.filter((entry) => entry.enabled !== false && addressOf(entry));
  const atItsAddress = (entry: JsonObject) => addressOf(entry) === addressOf({ base_url: modelIn(folder).base_url });
  return (
    usable.find((entry) => [entry.id, entry.name].map(plain).includes(plain(name))) ??
    (CUSTOM.test(name) ? usable.find(atItsAddress) : undefined)
  );
}

function atCustom(folder: Folder, entry: JsonObject | undefined, block: JsonObject, auth: JsonObject): Endpoint {
  const url = entry ? addressOf(entry) : folder.env.CUSTOM_BASE_URL || textOf(block.base_url);
  const isAtItsAddress = addressOf({ url }) === addressOf({ base_url: block.base_url });
  const written = [
    entry?.api_key,
    isAtItsAddress && (block.api_key || block.api),
    entry && pooled(auth, `custom:${plain(entry.name)}`)?.access_token,
  ];
  const key =
    keyInEnv(folder, [textOf(entry?.key_env)]) ??
    written.map((value) => keyNamed("MODEL_API_KEY", value)).find(Boolean) ??
    keyInEnv(folder, isNearby(hostOf(url) ? url : "http://localhost") ? [] : (providerAt(url)?.keys ?? []));
  return {
    url,
    key,
    model: textOf(block.default || entry?.default_model || entry?.model),
    api: APIS[textOf(entry?.api_mode || entry?.transport || block.api_mode)],
    ...(isJsonObject(entry?.extra_headers) && { headers: entry.extra_headers }),
    ...(isJsonObject(entry?.extra_body) && { body: entry.extra_body }),
  };
}

/** Hermes's clients add a part of the path by themselves, and tell an API by its address. */
function inOurForm(endpoint: Endpoint): Endpoint {
  const given = endpoint.url.trim().replace(/\/+$/, "");
  const api =
    endpoint.api ??
    (/\/anthropic(\/v1)?$|\/\/api\.(anthropic\.com|kimi\.com\/coding)/.test(given) ? "anthropic" : undefined);
  const url =
    api === "anthropic"
      ? given.replace(/(\/v1)?$/, "/v1")
      : given.replace(/(?<=\/\/generativelanguage\.googleapis\.com\/v1beta)$/, "/openai");
  return { ...endpoint, url, api, model: endpoint.model || undefined };
}

// The upstream and the other contenders. Each runs as one process, quiet, and as fast as its options let it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { npmPeer, pythonPeer } from "./install.mjs";
import { freePort, program, scratchFolder, serve } from "./processes.mjs";
import { newToken } from "./propylon.mjs";

const node = process.execPath;

export const stdioUpstream = (tools = 5) => [node, program("upstream.mjs"), String(tools)];

async function onFreePort(commandAt, options = {}) {
  const port = await freePort();
  return serve(commandAt(port), { port, ...options });
}

export const startUpstream = () => onFreePort((port) => [...stdioUpstream(), port]);
export const startModel = () => onFreePort((port) => [node, program("model.mjs"), port]);
export const startOtherApis = () => onFreePort((port) => [node, program("other-apis.mjs"), port]);
export const startRelay = (upstream) => onFreePort((port) => [node, program("relay.mjs"), port, upstream].flat());

export async function startMcpProxy(upstream) {
  const command = [node, await npmPeer("mcp-proxy"), "--host=127.0.0.1", "--server=stream", "--no-eventStore"];
  return onFreePort((port) => [...command, `--port=${port}`, "--", ...upstream]);
}

export async function startSupergateway(upstream) {
  const command = [node, "--require", program("loopback.cjs"), await npmPeer("supergateway")];
  const line = upstream.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const options = ["--stdio", `exec ${line}`, "--outputTransport=streamableHttp", "--stateful", "--logLevel=none"];
  return onFreePort((port) => [...command, ...options, `--port=${port}`], { env: { NODE_ENV: "production" } });
}

/** One worker on SQLite, with a bearer. Its rate limits, metrics, plugins and logs are off, and its caches are on. */
export async function startContextForge(url) {
  const bin = await pythonPeer("mcp-contextforge-gateway", "", "uvloop", "httptools");
  const [email, password] = ["admin@example.com", `Aa1!${newToken()}`];
  const env = {
    JWT_SECRET_KEY: newToken(),
    AUTH_ENCRYPTION_SECRET: newToken(),
    BASIC_AUTH_PASSWORD: password,
    DEFAULT_USER_PASSWORD: password,
    PLATFORM_ADMIN_EMAIL: email,
    PLATFORM_ADMIN_PASSWORD: password,
    PASSWORD_CHANGE_ENFORCEMENT_ENABLED: "false",
    SSRF_ALLOW_LOCALHOST: "true",
    LOG_LEVEL: "CRITICAL",
    DISABLE_ACCESS_LOG: "true",
    RATE_LIMITING_ENABLED: "false",
    DB_METRICS_RECORDING_ENABLED: "false",
    MCPGATEWAY_CATALOG_ENABLED: "false",
    OTEL_ENABLE_OBSERVABILITY: "false",
    PLUGINS_ENABLED: "false",
    TOKEN_USAGE_LOGGING_ENABLED: "false",
    STRUCTURED_LOGGING_ENABLED: "false",
    CORRELATION_ID_ENABLED: "false",
    COMPRESSION_ENABLED: "false",
    // Without this it greets the upstream anew for every call.
    USE_STATEFUL_SESSIONS: "true",
  };
  const command = [join(bin, "uvicorn"), "mcpgateway.main:app", "--host=127.0.0.1", "--no-access-log"];
  const server = await onFreePort((port) => [...command, `--port=${port}`], { env });
  const post = async (path, body, token) => {
    const headers = { "content-type": "application/json", authorization: token && `Bearer ${token}` };
    const response = await request(server.origin + path, { method: "POST", headers, body: JSON.stringify(body) });
    if (response.statusCode >= 300) throw new Error(`ContextForge refused ${path}: ${await response.body.text()}`);
    return response.body.json();
  };
  const { access_token: token } = await post("/auth/login", { email, password });
  await post("/gateways", { name: "pages", url, transport: "STREAMABLEHTTP" }, token);
  return { ...server, path: "/mcp/", prefix: "pages-", tokens: [token], eras: ["old"] };
}

/** One worker, with its master key as the bearer and no database, so it keeps no spend and no record. */
export async function startLiteLlm(models) {
  const bin = await pythonPeer("litellm", "[proxy]");
  const [cwd, token] = [scratchFolder(), `sk-${newToken()}`];
  const config = {
    model_list: Object.entries(models).map(([model_name, params]) => ({
      model_name,
      litellm_params: { ...params, api_key: "none" },
    })),
    general_settings: { master_key: token },
    litellm_settings: { telemetry: false },
  };
  writeFileSync(join(cwd, "config.yaml"), JSON.stringify(config));
  const env = { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_LOG: "ERROR", LITELLM_MODE: "PRODUCTION" };
  const command = [join(bin, "litellm"), "--config=config.yaml", "--host=127.0.0.1", "--telemetry=False"];
  return { ...(await onFreePort((port) => [...command, `--port=${port}`], { cwd, env })), tokens: [token] };
}

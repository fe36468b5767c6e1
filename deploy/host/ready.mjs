// Succeeds, and prints where the gateway listens, once it is ready. It finds the address as the gateway does.
import { findSettings } from "../../dist/config/read-settings.js";
import { localUrl } from "../../dist/config/settings.js";
import { loadSettings } from "../../dist/setup/load-settings.js";

const { listen, agent_listen } = loadSettings(findSettings());
const { ok } = await fetch(`${localUrl(agent_listen)}/readyz`, { signal: AbortSignal.timeout(5000) });
console.log(`${listen.host.includes(":") ? `[${listen.host}]` : listen.host}:${listen.port}`);
process.exit(ok ? 0 : 1);

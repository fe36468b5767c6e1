// Ends once the gateway answers where its Hermes will look for it.
import { setTimeout } from "node:timers/promises";
import { findSettings } from "../../dist/config/read-settings.js";
import { agentUrl } from "../../dist/config/settings.js";
import { loadSettings } from "../../dist/setup/load-settings.js";

const url = `${agentUrl(loadSettings(findSettings()))}/healthz`;
console.log(`Waiting for ${url}`);
while (!(await fetch(url, { signal: AbortSignal.timeout(5000) }).catch(() => undefined))?.ok) await setTimeout(1000);

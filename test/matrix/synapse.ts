// A real Synapse on loopback, with no federation, key servers or statistics.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { homeserverAt } from "../../src/chat/matrix/homeserver.ts";
import { pythonPeer } from "../support/peers.ts";
import { cleanUp, freePort, scratchFolder } from "../support/scratch.ts";

const UNLIMITED = { per_second: 1000, burst_count: 1000 };

export async function startSynapse() {
  const bin = await pythonPeer("synapse", ["matrix-synapse==1.163.2"]);
  const [folder, port] = [scratchFolder(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const config = {
    server_name: "example.test",
    listeners: [{ port, bind_addresses: ["127.0.0.1"], type: "http", resources: [{ names: ["client"] }] }],
    database: { name: "sqlite3", args: { database: join(folder, "homeserver.db") } },
    media_store_path: join(folder, "media"),
    signing_key: `ed25519 a ${randomBytes(32).toString("base64").replace("=", "")}`,
    macaroon_secret_key: randomBytes(16).toString("hex"),
    report_stats: false,
    trusted_key_servers: [],
    federation_domain_whitelist: [],
    send_federation: false,
    presence: { enabled: false },
    enable_registration: true,
    enable_registration_without_verification: true,
    bcrypt_rounds: 4,
    // Its cache would answer a repeated sync from memory, and so hide a room key that we had lost.
    caches: { sync_response_cache_duration: 0 },
    rc_message: UNLIMITED,
    rc_registration: UNLIMITED,
    rc_room_creation: UNLIMITED,
    rc_login: { address: UNLIMITED, account: UNLIMITED, failed_attempts: UNLIMITED },
    rc_joins: { local: UNLIMITED },
    rc_invites: { per_room: UNLIMITED, per_user: UNLIMITED, per_issuer: UNLIMITED },
  };
  const file = join(folder, "homeserver.yaml");
  writeFileSync(file, JSON.stringify(config));
  const child = spawn(join(bin, "python"), ["-m", "synapse.app.homeserver", "-c", file], { cwd: folder });
  cleanUp(async () => child.kill("SIGKILL") && (await once(child, "exit")));
  let stderr = "";
  child.stderr.on("data", (text) => (stderr = (stderr + text).slice(-4000)));
  await vi.waitFor(() => child.exitCode !== null || fetch(`${url}/health`), { timeout: 180_000, interval: 100 });
  if (child.exitCode !== null) throw new Error(`Synapse exited:\n${stderr}`);

  let accounts = 0;
  return {
    url,
    /** A new account whose name starts with `name`. */
    async register(name, password = `password-of-${name}`) {
      const { user_id } = await homeserverAt(url)("POST", "/register", {
        username: `${name}${++accounts}`,
        password,
        inhibit_login: true,
        auth: { type: "m.login.dummy" },
      });
      return { homeserver: url, user: user_id, password };
    },
    /** Every byte of its database, the write-ahead log included. */
    stored: () =>
      readdirSync(folder)
        .filter((name) => name.startsWith("homeserver.db"))
        .map((name) => readFileSync(join(folder, name), "latin1"))
        .join(""),
  };
}

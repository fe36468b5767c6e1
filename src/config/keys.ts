import { hkdfSync, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, PropylonError } from "../core/index.ts";
import { writeWhole } from "../lib/files.ts";
import type { Settings } from "./settings.ts";

export const SECRET_KEY_FILE = "secret.key";

export interface Keys {
  /** 32 bytes that depend on the secret key and the purpose alone. A released purpose is never renamed. */
  derive(purpose: string): Buffer;
}

type KeySettings = Pick<Settings, "secret_key" | "data_dir">;

export const secretKeyOf = ({ secret_key, data_dir }: KeySettings): string => secret_key ?? keptSecret(data_dir);

export function openKeys(settings: KeySettings): Keys {
  const secret = secretKeyOf(settings);
  return { derive: (purpose) => Buffer.from(hkdfSync("sha256", secret, "propylon", purpose, 32)) };
}

function keptSecret(dataDir: string): string {
  const file = join(dataDir, SECRET_KEY_FILE);
  let secret: string;
  try {
    if (!existsSync(file)) {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 });
      // A second process that starts at the same moment must end up with the same key.
      writeWhole(file, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, keepExisting: true });
    }
    secret = readFileSync(file, "utf8").trim();
  } catch (cause) {
    throw new PropylonError("failed", `Could not open the data in ${dataDir}: ${messageOf(cause)}`, { cause });
  }
  if (secret.length < 32)
    throw new PropylonError(
      "settings",
      `${file} is damaged. Put it back from a backup: the log's signing key derives from it.`,
    );
  return secret;
}

import type { DefaultKind } from "../kind.ts";
import { READS } from "../lanes/offered-tools.ts";
import { hermesHome } from "./home.ts";
import { PROMPT } from "./prompts.ts";
import { type HermesSettings, hermesSettings, MIN_CONTEXT, SANDBOX_TOOLSETS, usersHome } from "./settings.ts";
import { usersFiles } from "./users-files.ts";

/** The Hermes Agent: managed by us, or attached. */
export const hermes: DefaultKind<HermesSettings> = {
  name: "hermes",
  schema: hermesSettings,
  verbatim: ["config"],
  minContext: MIN_CONTEXT,
  commonTools: [...READS, PROMPT.name, ...Object.values(SANDBOX_TOOLSETS).flat(), "network_connect", "home_update"],
  home: () => hermesHome,
  // With their Matrix devices, memories, skills and schedules.
  processFiles: {
    folder: "hermes",
    leftOut: [
      // Made again when they are needed.
      /\/(\.?cache|(audio|image|document)_cache|__pycache__|node_modules|\.?venv|logs)(\/|$)/,
      // True only of a process that is running now.
      /\/\.hermes\/.*(\.pid|\.lock|\/gateway_state\.json|\/processes\.json)$/,
      /\.(db|sqlite3?)-(wal|shm|journal)$/,
      // Written from the settings at each start, with the settings' secrets.
      /\/\.hermes\/profiles\/[^/]+\/config\.yaml$/,
    ],
  },
  create: async (...given) => (await import("./create-hermes.ts")).createHermes(...given),
  usersFiles,
  usersSetup: {
    folder: usersHome,
    read: async (...given) => (await import("./users-setup/read-setup.ts")).readSetup(...given),
  },
  check: async (given, name, home = usersHome()) => (await import("./inspect.ts")).inspectAgent(given, name, { home }),
  ownTools: async (...given) => (await import("./create-hermes.ts")).ownToolsOf(...given),
  install: async (entry, options) =>
    entry.url ? undefined : (await import("./install.ts")).ensureHermes(entry, options),
  connect: async (given, name, home = usersHome()) => (await import("./connect.ts")).planConnection(given, name, home),
  disconnect: async (home = usersHome()) => (await import("./disconnect.ts")).planDisconnection(home),
};

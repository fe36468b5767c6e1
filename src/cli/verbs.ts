import type { DefineVerb } from "./verb.ts";

interface Verb {
  readonly name: string;
  readonly summary: string;
  readonly hidden?: boolean;
  load(): Promise<DefineVerb>;
}

export const VERBS: readonly Verb[] = [
  {
    name: "init",
    summary: "Write settings, or import them from a tool that this replaces",
    load: async () => (await import("./init.ts")).define,
  },
  {
    name: "check",
    summary: "Prove the set-up, one finding a line",
    load: async () => (await import("./check.ts")).define,
  },
  {
    name: "connect",
    summary: "Configure an attached Hermes, or print what a client needs",
    load: async () => (await import("./connect.ts")).define,
  },
  { name: "serve", summary: "Run the gateway", load: async () => (await import("./serve.ts")).define },
  {
    name: "reload",
    summary: "Load changed settings into the running gateway",
    load: async () => (await import("./reload.ts")).define,
  },
  {
    name: "stdio",
    summary: "Be a stdio MCP server in front of a running gateway",
    load: async () => (await import("./stdio.ts")).define,
  },
  {
    name: "demo",
    summary: "Show the incident lab: a write that is approved, fails, resumes and happens once",
    load: async () => (await import("./demo.ts")).define,
  },
  { name: "run", summary: "Run a job, with its steps shown live", load: async () => (await import("./run.ts")).define },
  { name: "jobs", summary: "List, show and cancel jobs", load: async () => (await import("./jobs.ts")).define },
  {
    name: "approvals",
    summary: "List, show, approve, deny and settle writes",
    load: async () => (await import("./approvals.ts")).define,
  },
  {
    name: "tools",
    summary: "List the servers' tools, and accept new or changed ones",
    load: async () => (await import("./tools.ts")).define,
  },
  {
    name: "explain",
    summary: "Say which rule would decide a call, and why",
    load: async () => (await import("./explain.ts")).define,
  },
  {
    name: "tokens",
    summary: "Create, list and revoke credentials",
    load: async () => (await import("./tokens.ts")).define,
  },
  { name: "freeze", summary: "Stop all writes", load: async () => (await import("./freeze.ts")).define },
  { name: "unfreeze", summary: "Let writes go on", load: async () => (await import("./unfreeze.ts")).define },
  {
    name: "audit",
    summary: "Export, sign and verify the record",
    load: async () => (await import("./audit.ts")).define,
  },
  {
    name: "matrix",
    summary: "Set up approvals in a Matrix room",
    load: async () => (await import("./matrix.ts")).define,
  },
  {
    name: "backup",
    summary: "Save everything but the settings, while serving",
    load: async () => (await import("./backup.ts")).define,
  },
  {
    name: "restore",
    summary: "Load a backup into a stopped gateway",
    load: async () => (await import("./restore.ts")).define,
  },
  // The names that hermes-mcp's users know.
  { name: "doctor", summary: "As `check`", hidden: true, load: async () => (await import("./check.ts")).define },
  {
    name: "mint-client",
    summary: "Make an OAuth client id and secret",
    hidden: true,
    load: async () => (await import("./mint-client.ts")).define,
  },
  {
    name: "mint-bearer-token",
    summary: "Make a bearer token",
    hidden: true,
    load: async () => (await import("./mint-bearer-token.ts")).define,
  },
];

// The layers of ARCHITECTURE.md, lowest first. Imports only run downward.
const layers = {
  plumbing: ["lib"],
  base: ["store", "config", "core", "mcp"],
  record: ["audit", "context"],
  decisions: ["identity", "policy", "budget"],
  ledger: ["writes"],
  paths: ["calls", "models"],
  work: ["jobs", "sandbox"],
  providers: ["agents", "tools"],
  edges: ["http", "chat", "schedules", "notify", "telemetry", "backup"],
  entry: ["cli", "setup", "demo", "gateway"],
};

// Each has a folder for each thing that it lists in its index.ts. `shared` matches the folders in there that are no such thing.
const registries = [
  { folder: "agents", shared: "(?:lanes|sandboxed|shared)" },
  { folder: "models/apis" },
  { folder: "chat", shared: "conversation" },
];

const anyOf = (folders) => `^src/(${folders.join("|")})(/|\\.ts$)`;
const rule = (name, from, to) => ({ name, severity: "error", from, to });
const folders = Object.values(layers);

module.exports = {
  forbidden: [
    ...Object.keys(layers)
      .slice(0, -1)
      .map((name, index) =>
        rule(
          `${name}-imports-downward`,
          { path: anyOf(folders[index]) },
          { path: anyOf(folders.slice(index + 1).flat()) },
        ),
      ),
    rule("every-file-has-a-layer", {}, { path: "^src/", pathNot: anyOf(folders.flat()) }),
    rule("no-cycles", {}, { circular: true }),
    ...registries.flatMap(({ folder, shared = "" }) => {
      const member = `^src/${folder}/(?!${shared}/)([^/]+)/`;
      return [
        rule(
          `${folder}-only-through-its-registry`,
          { pathNot: [member, `^src/${folder}/index\\.ts$`] },
          { path: member },
        ),
        rule(`${folder}-kept-apart`, { path: member }, { path: member, pathNot: `^src/${folder}/$1/` }),
      ];
    }),
  ],
  options: { doNotFollow: { path: "node_modules" }, includeOnly: "^src/", tsPreCompilationDeps: true },
};

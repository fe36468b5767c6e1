// The floors of ARCHITECTURE.md, from the ground up. Imports only run downward.
const floors = [
  ["store", "config", "contracts", "json", "children"],
  ["audit"],
  ["identity", "policy", "budget"],
  ["writes"],
  ["calls", "models"],
  ["jobs"],
  ["tools", "hermes"],
  ["doors", "notify", "telemetry", "backup"],
  ["cli", "demo", "setup", "gateway"],
];

const anyOf = (folders) => `^src/(${folders.join("|")})(/|\\.ts$)`;

module.exports = {
  forbidden: [
    ...floors.slice(0, -1).map((folders, index) => ({
      name: `floor-${index + 1}-imports-downward`,
      severity: "error",
      from: { path: anyOf(folders) },
      to: { path: anyOf(floors.slice(index + 1).flat()) },
    })),
    {
      name: "every-file-has-a-floor",
      severity: "error",
      from: {},
      to: { path: "^src/", pathNot: anyOf(floors.flat()) },
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, includeOnly: "^src/", tsPreCompilationDeps: true },
};

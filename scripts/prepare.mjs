// npm runs this to build dist/ when it packs the project, or installs it from git.
// For a global install it hands its own flags down, which would send our build tools to the global folder too.
for (const name of Object.keys(process.env)) {
  if (/^npm_config_(global|location|prefix|omit|dry_run|install_links)$/i.test(name)) delete process.env[name];
}
await import("./build.mjs");

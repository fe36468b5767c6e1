// npm runs this to build dist/ when it packs the project, or installs it from git.
//
// To prepare a git clone, npm starts a second npm and hands its own flags down. In a global install that has two effects:
// - The second replaces the very folder that the first is unpacking dependencies into, and either may fail. So package.json
//   bundles one small dependency: npm unpacks a package with a bundle before all others, and the two then take turns.
// - Our build tools would go to the global folder too. So the flags end here.
for (const name of Object.keys(process.env)) {
  if (/^npm_config_(global|location|prefix|omit|dry_run|install_links)$/i.test(name)) delete process.env[name];
}
await import("./build.mjs");

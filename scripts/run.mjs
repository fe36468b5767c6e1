// Runs a verb straight from a clone: installs, builds, and hands the arguments to the command line.
await import("./build.mjs");
await import("../dist/cli/main.js");

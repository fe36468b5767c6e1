import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { CLI, startGateway, tokenOf } from "../support/gateway.ts";
import { hermesProgram, refusingProxy } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpstream } from "../support/upstream.ts";

const SCOPES = {
  reader: ["approval_check", "pages_list_drafts", "pages_list_live"],
  editor: ["approval_check", "pages_delete", "pages_publish"],
};

let gateway;
let hermes;

beforeAll(async () => {
  const names = ["list_drafts", "list_live", "publish", "delete", "purge"];
  const pages = await startUpstream(Object.fromEntries(names.map((name) => [name, () => "Done."])));
  gateway = await startGateway({
    servers: { pages: pages.entry },
    callers: { reader: { tools: ["pages_list_*"] }, editor: { tools: ["pages_publish", "pages_delete"] } },
  });
  hermes = await hermesProgram();
});

const ENTRIES = {
  HTTP: (token) => ({ url: `${gateway.url}/mcp`, headers: { Authorization: `Bearer ${token}` } }),
  stdio: (token) => ({
    command: process.execPath,
    args: [CLI, "stdio", "--url", gateway.url],
    env: { PROPYLON_TOKEN: token },
  }),
};

const cases = Object.keys(ENTRIES).flatMap((transport) => Object.keys(SCOPES).map((caller) => [transport, caller]));

test.each(cases)("`hermes mcp test` over %s prints exactly the tools of %s", async (transport, caller) => {
  const home = scratchFolder();
  const config = { mcp_servers: { gateway: ENTRIES[transport](tokenOf(caller)) } };
  writeFileSync(join(home, "config.yaml"), stringify(config));
  const env = { ...(await refusingProxy()).env, PATH: process.env.PATH, HOME: home, HERMES_HOME: home, NO_COLOR: "1" };
  const { stdout } = await promisify(execFile)(hermes, ["mcp", "test", "gateway"], { env, cwd: home });

  const [, listing = stdout] = stdout.split(/Tools discovered: \d+/);
  const printed = [...listing.matchAll(/^ {4}(\S+)/gm)].map((match) => match[1]);
  expect(printed.sort(), stdout).toEqual(SCOPES[caller]);
});

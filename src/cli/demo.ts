import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { address } from "../config/schema/fields.ts";
import { localUrl } from "../config/settings.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { createEnterpriseApi } from "../demo/lab/enterprise-api.ts";
import { DEFAULT_API_ADDRESS, labSettingsIn, tokensIn } from "../demo/lab/environment.ts";
import type { DemoOptions } from "../demo/play-demo.ts";
import { type DefineVerb, print, sharedOptions } from "./command.ts";

export const define: DefineVerb = (command) => {
  command
    .option("--model-url <url>", "a real, OpenAI-compatible model for Hermes; its key is read from MODEL_API_KEY")
    .option("--model <name>", "that model's name (default: the first that it lists)")
    .option("--hermes <program>", "the Hermes to start", "hermes")
    .option("--script-only", "play only the first part, which needs no Hermes and no Python")
    .option("--yes", "approve without asking")
    .action(async (options: DemoOptions) => {
      const { playDemo } = await import("../demo/play-demo.ts");
      const claims = await playDemo(options, sharedOptions(command).json ? process.stderr : process.stdout);
      print(command, { id: "incident-lab", state: "passed", claims }, () => `\nAll ${claims.length} claims hold.`);
    });

  command
    .command("api")
    .description("Serve the lab's mock enterprise API, with ENTERPRISE_API_TOKEN and ENTERPRISE_API_WRITE_TOKEN")
    .option("--listen <address>", "where it listens", DEFAULT_API_ADDRESS)
    .action(async ({ listen }: { listen: string }) => {
      const { data: wanted } = address.safeParse(listen);
      if (!wanted)
        throw new PropylonError("invalid", `--listen takes a host and a port, such as ${DEFAULT_API_ADDRESS}.`);
      const api = createEnterpriseApi(tokensIn(process.env));
      await once(api.listen(wanted), "listening").catch((error) => {
        throw new PropylonError(
          "failed",
          `Cannot listen on ${listen} (${messageOf(error)}). Choose another with --listen.`,
        );
      });
      const url = localUrl({ ...wanted, port: (api.address() as AddressInfo).port });
      print(command, { id: url, state: "listening" }, () => `The mock enterprise API is at ${url}.`);
    });

  command
    .command("server")
    .description("Serve the lab's MCP tools on stdio, over the API at ENTERPRISE_API_URL")
    .action(async () => {
      const lab = labSettingsIn(process.env);
      const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
      const { createLabServer } = await import("../demo/lab/lab-server.ts");
      serveStdio(() => createLabServer(lab));
    });
};

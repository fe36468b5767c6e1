// A scripted model that answers at once. Offered a tool that reads pages, it first reads the page that its task names.
// Usage: model.mjs PORT
import { createScriptedModel } from "../../dist/demo/scripted-model.js";

const WORDS = Array.from({ length: 19 }, (_, number) => ` word${number}`);

const server = createScriptedModel(({ task, tools, results }) => {
  const name = tools.find((tool) => /pages_+read$/.test(tool));
  if (name && results.length === 0) return { calls: [{ name, args: { path: task } }] };
  return { text: [name ? /Page \S+/.exec(results[0])[0] : `Re ${task}.`, ...WORDS] };
});
server.keepAliveTimeout = 600_000;
server.listen(Number(process.argv[2]), "127.0.0.1");

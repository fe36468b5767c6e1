// Runs in a sandbox, as the MCP server of an agent that takes none over HTTP. It posts each line to the URL that it is given.
import { request } from "node:http";
import { createInterface } from "node:readline";

const headers = { "content-type": "application/json", accept: "application/json" };

// With `fetch`, a call that waits for a person would be given up after five minutes.
createInterface({ input: process.stdin }).on("line", (line) => {
  if (line.trim() === "") return;
  const posted = request(process.argv[2], { method: "POST", headers }, async (response) => {
    const answer = (await response.setEncoding("utf8").toArray()).join("").trim();
    if (answer !== "") process.stdout.write(`${answer}\n`);
  });
  posted.end(line);
});

/** Hands over the whole lines of each chunk. */
export function onLines(stream, listener) {
  let rest = "";
  stream.setEncoding("utf8").on("data", (chunk) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    listener(lines);
  });
}

/** A request handler that takes only POSTs, and is given their text. */
export const withBody = (handle) => (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  let body = "";
  request
    .setEncoding("utf8")
    .on("data", (chunk) => (body += chunk))
    .on("end", () => handle(body, response));
};

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listenOnLoopback } from "../support/scratch.ts";

const plain = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Takes OTLP over HTTP, as JSON, and keeps each span with its resource and the request that brought it. */
export async function startCollector() {
  const spans = [];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    for (const { resource, scopeSpans } of (await json(request)).resourceSpans)
      for (const span of scopeSpans.flatMap((scope) => scope.spans))
        spans.push({ ...span, attributes: plain(span.attributes), resource: plain(resource.attributes), url, headers });
    response.writeHead(200, { "content-type": "application/json" }).end("{}");
  });
  return { url: await listenOnLoopback(server), spans };
}

export const CLIENT = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7" };
export const traceparentOf = ({ traceId, spanId }, flags = "01") => `00-${traceId}-${spanId}-${flags}`;

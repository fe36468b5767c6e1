import { Registry } from "prom-client";
import type { Handler } from "../http/handler.ts";
import { createCounters } from "./counters.ts";
import { type GaugeParts, readGauges } from "./gauges.ts";

/** `/metrics`, in Prometheus's text format. Counters are this process's own; most gauges are the same on every replica. */
export function createMetricsHandler(parts: GaugeParts): Handler {
  const counters = new Registry();
  const count = createCounters(counters);
  // After the answers that waited for these entries have left.
  parts.log.onEntry((entry) => process.nextTick(count, entry));

  return {
    owns: (path) => path === "/metrics",
    async handle(_request, response) {
      const text = await Registry.merge([counters, await readGauges(parts)]).metrics();
      response.writeHead(200, { "content-type": counters.contentType }).end(text);
    },
  };
}

import { setTimeout } from "node:timers/promises";
import { type Context, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { LiveSettings } from "../config/live-settings.ts";
import type { Settings } from "../config/settings.ts";
import { VERSION } from "../config/version.ts";
import { type Attributes, type Logger, messageOf, type Tracer } from "../core/index.ts";

const LAST_EXPORT_MS = 2000;
/** Outcomes that are faults. A refusal or a cancel is the gateway doing its work. */
const FAULTS = new Set<unknown>(["error", "failed", "unavailable", "outcome_unknown"]);

/** Exports spans to `telemetry.otlp_url` in batches. A collector that is down costs spans, and never delays a call. */
export async function createTracer(
  settings: LiveSettings,
  logger: Logger,
): Promise<Tracer & { stop(): Promise<void> }> {
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ "service.name": "propylon", "service.version": VERSION }).merge(
      detectResources({ detectors: [envDetector] }),
    ),
    spanProcessors: [
      new BatchSpanProcessor(exporterTo(settings.current.telemetry, logger), { scheduledDelayMillis: 1000 }),
    ],
  });
  const tracer = provider.getTracer("propylon", VERSION);

  return {
    start(name, parent, attributes) {
      const span = tracer.startSpan(name, { attributes: namespaced(attributes) }, contextOf(parent));
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
        end(attributes) {
          const facts = namespaced(attributes);
          if (FAULTS.has(facts["propylon.outcome"])) span.setStatus({ code: SpanStatusCode.ERROR });
          span.setAttributes(facts).end();
        },
      };
    },
    stop: () =>
      Promise.race([provider.shutdown().catch(() => {}), setTimeout(LAST_EXPORT_MS, undefined, { ref: false })]),
  };
}

/** The collector's exporter, with a warning when exports begin to fail. */
function exporterTo({ otlp_url, otlp_headers }: Settings["telemetry"], logger: Logger): SpanExporter {
  const url = otlp_url?.replace(/(\/v1\/traces)?$/, "/v1/traces");
  const exporter = new OTLPTraceExporter({ url, headers: otlp_headers });
  let failing = false;
  return {
    export(spans, done) {
      exporter.export(spans, (result) => {
        if (result.error && !failing) logger.warn({}, `Traces are being dropped: ${messageOf(result.error)}`);
        failing = result.error !== undefined;
        done(result);
      });
    },
    shutdown: () => exporter.shutdown(),
  };
}

function contextOf(traceparent = ""): Context {
  const [, traceId, spanId, flags] = traceparent.split("-");
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: Number.parseInt(flags, 16),
    isRemote: true,
  });
}

function namespaced(attributes: Attributes = {}): Attributes {
  return Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [name.includes(".") ? name : `propylon.${name}`, value]),
  );
}

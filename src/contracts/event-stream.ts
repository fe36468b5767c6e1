import { createParser, type EventSourceMessage } from "eventsource-parser";

/** The server-sent events of a body. An event's size has no limit, so it is for a Hermes or a gateway, and no other peer. */
export async function* eventsIn(body: AsyncIterable<Uint8Array>): AsyncGenerator<EventSourceMessage> {
  const arrived: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => arrived.push(event) });
  // undici's `setEncoding` does not decode what is iterated.
  const decoder = new TextDecoder();
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    yield* arrived.splice(0);
  }
}

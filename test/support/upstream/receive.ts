// The recording server between its transport and its methods: the record, cancels, and what a tool can do to its line.
import { rpcError } from "./methods.ts";

export function receiverFor(upstream, handlers, modern) {
  const running = new Map();

  /** Handles one message. `line` is the way back: `send` a notification, `end` with the answer, `drop` or `fail`. */
  return async function receive(raw, headers, line) {
    const { id, method, params = {} } = JSON.parse(raw);
    upstream.requests.push({ method, params, headers, raw });
    if (upstream.hung) return;
    if (method === "notifications/cancelled") running.get(params.requestId)?.();
    if (id === undefined || method === undefined) return line.end();
    if (method === "subscriptions/listen" && modern) return line.listen();

    const aborter = new AbortController();
    const progressToken = params._meta?.progressToken;
    const instead = (action) => (status) => {
      call.dropped = true;
      action(status);
    };
    const call = { params, headers, raw, cancelled: false, dropped: false };
    const actions = {
      signal: aborter.signal,
      drop: instead(line.drop),
      fail: instead(line.fail ?? line.drop),
      progress(progress) {
        const message = { jsonrpc: "2.0", method: "notifications/progress", params: { ...progress, progressToken } };
        if (progressToken !== undefined) line.send(JSON.stringify(message));
      },
    };
    for (const [name, value] of Object.entries(actions)) Object.defineProperty(call, name, { value });
    const cancel = () => {
      call.cancelled = true;
      aborter.abort();
    };
    running.set(id, cancel);
    if (modern) line.onLeave?.(cancel);
    let answer;
    try {
      if (!Object.hasOwn(handlers, method)) throw rpcError(-32601, "Method not found");
      const result = await handlers[method](params, call);
      answer = `"result":${result.rawResult ?? JSON.stringify(modern ? { resultType: "complete", ...result } : result)}`;
    } catch (error) {
      answer = `"error":${JSON.stringify(error.rpcError ?? { code: -32603, message: error.message })}`;
    }
    running.delete(id);
    if (!call.dropped) line.end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},${answer}}`);
  };
}

// Not undici's ProxyAgent, which hides the events that say whether a request left.

import type { Socket } from "node:net";
import { buildConnector, Client, type Dispatcher, Pool } from "undici";
import { merge } from "../merge.ts";
import { loginIn } from "./login-in.ts";
import { unbracketed } from "./loopback.ts";
import { type NamedProxy, proxyFor } from "./proxies.ts";

const TUNNEL_MS = 10_000;

/** Connections to one origin, through the proxy that the environment names for it. A proxy's refusal is a failure to connect. */
export function openPool(origin: string | URL, options: Pool.Options = {}): Pool {
  const target = new URL(origin);
  const named = proxyFor(target);
  if (!named) return new Pool(origin, options);
  const proxy = URL.parse(named.url);
  // After an unescaped / ? or # in a password, a part of the login would be looked up as the proxy's name.
  if (!proxy || !/^https?:\/\/[^/?#]+[^@]*$/i.test(named.url)) {
    // Going direct would send what the user meant to keep behind the proxy.
    const unusable = new ProxyError(
      named,
      "INVALID",
      "is not an http:// or https:// URL with its login percent-encoded",
    );
    return new Pool(origin, { ...options, connect: (_to, done) => queueMicrotask(() => done(unusable, null)) });
  }
  const login = loginIn(proxy);
  const route: Route = { named, proxy, target, headers: login ? { "proxy-authorization": login } : {} };
  // Many proxies open tunnels to port 443 alone, so plain HTTP is handed to them to forward.
  if (target.protocol === "http:") return new ForwardingPool(route, options);
  return new Pool(origin, { ...options, connect: tunnelling(route) });
}

interface Route {
  readonly named: NamedProxy;
  readonly proxy: URL;
  readonly target: URL;
  readonly headers: Readonly<Record<string, string>>;
}

/** It names the variable and never its value, which may hold a password. */
class ProxyError extends Error {
  readonly code: string;

  constructor({ variable }: NamedProxy, code: string | number, what: string) {
    super(`the proxy in ${variable} ${what}`);
    this.code = `PROXY_${code}`;
  }
}

const unreachable = ({ named }: Route, { code = "FAILED" }: NodeJS.ErrnoException) =>
  new ProxyError(named, code, `does not answer: ${code}`);

class ForwardingPool extends Pool {
  readonly #route: Route;

  constructor(route: Route, options: Pool.Options) {
    const { protocol, host, hostname, port } = route.proxy;
    const connect = buildConnector({});
    const proxy = { protocol, host, hostname: unbracketed(hostname), port };
    super(route.target.origin, {
      ...options,
      connect: (_to, done) =>
        connect(proxy, (error, socket) => (error ? done(unreachable(route, error), null) : done(null, socket))),
    });
    this.#route = route;
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const { target, headers } = this.#route;
    const path = target.origin + options.path;
    return super.dispatch({ ...options, path, headers: merge(options.headers as Route["headers"], headers) }, handler);
  }
}

function tunnelling(route: Route): buildConnector.connector {
  const secure = buildConnector({});
  return (to, done) =>
    openTunnel(route).then(
      (httpSocket) => secure({ ...to, httpSocket }, done),
      (error) => done(error instanceof ProxyError ? error : unreachable(route, error), null),
    );
}

async function openTunnel({ named, proxy, target, headers }: Route): Promise<Socket> {
  const path = `${target.hostname}:${target.port || 443}`;
  // Its certificate is for its own name. undici would look for that in the Host header, which names the target.
  const connect = buildConnector({});
  const client = new Client(proxy.origin, {
    headersTimeout: TUNNEL_MS,
    connect: (to, done) => connect({ ...to, servername: undefined }, done),
  });
  try {
    const { statusCode, socket } = await client.connect({ path, headers: { ...headers, host: path } });
    if (statusCode === 200) return socket as Socket;
    socket.on("error", () => {}).destroy();
    throw new ProxyError(named, statusCode, `answered HTTP ${statusCode} when asked for ${path}`);
  } finally {
    await client.destroy();
  }
}

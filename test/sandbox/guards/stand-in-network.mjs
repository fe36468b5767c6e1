// Loaded into a gateway with --import. It resolves no name for real, and every connection goes to loopback, whatever
// address the gateway chose. Each name, and each address that was chosen for one, is added to the file STAND_IN_LOG.
import dns from "node:dns/promises";
import { appendFileSync } from "node:fs";
import { isIP, Socket } from "node:net";

const LOOPBACK = { address: "127.0.0.1", family: 4 };
/** It only has to count as public. Nothing is sent to it. */
const PUBLIC = { address: "11.22.33.44", family: 4 };
/** The stand-ins for ports 80 and 443. */
const PORTS = JSON.parse(process.env.STAND_IN_PORTS ?? "{}");

const note = (fields) => appendFileSync(process.env.STAND_IN_LOG, `${JSON.stringify(fields)}\n`);

async function lookup(name) {
  if (name === LOOPBACK.address) return [LOOPBACK];
  note({ resolved: name });
  if (name.startsWith("inside.")) return [LOOPBACK];
  if (name.startsWith("both.")) return [LOOPBACK, PUBLIC];
  if (name.endsWith(".test") && !name.startsWith("unknown.")) return [PUBLIC];
  throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: "ENOTFOUND" });
}

dns.lookup = (name, options) => lookup(name).then((found) => (options?.all ? found : found[0]));

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  // `net.connect` passes its arguments on as one list.
  const list = Array.isArray(args[0]) ? args[0] : args;
  const [{ host, port, lookup: own }] = list;
  if (port === undefined || host === LOOPBACK.address) return connect.apply(this, args);
  if (isIP(host)) throw new Error(`A test may not connect to ${host}.`);
  const choose = own ?? ((name, _, done) => lookup(name).then((found) => done(null, found), done));
  const toLoopback = (name, options, done) =>
    choose(name, { ...options, all: true }, (error, found) => {
      if (error) return done(error);
      note({ dialled: name, addresses: found.map(({ address }) => address) });
      return options.all ? done(null, [LOOPBACK]) : done(null, LOOPBACK.address, LOOPBACK.family);
    });
  if (port < 1024 && !PORTS[port]) throw new Error(`Port ${port} has no stand-in.`);
  list[0] = { ...list[0], port: PORTS[port] ?? port, lookup: toLoopback };
  return connect.apply(this, args);
};

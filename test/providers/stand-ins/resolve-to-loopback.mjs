// For `node --import`: every host name leads to loopback, so that no provider can be reached.
import dns from "node:dns";

const { lookup } = dns;
dns.lookup = (_name, ...rest) => lookup("127.0.0.1", ...rest);

// For `node --import`: keeps a program that would listen on every address on loopback.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (where, ...rest) {
  const port = where?.port ?? where;
  return listen.call(this, port, "127.0.0.1", ...rest.filter((argument) => typeof argument === "function"));
};

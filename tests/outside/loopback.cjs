// The conformance suite listens on every interface. Loaded first, this keeps its servers on loopback.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  if (typeof port !== "number" || typeof rest[0] === "string") return listen.call(this, port, ...rest);
  // Naming a host would make `listen` asynchronous, and the suite reads the port at once.
  const handle = require("node:net")._createServerHandle("127.0.0.1", port, 4);
  return listen.call(this, handle, ...rest);
};

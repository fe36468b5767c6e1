// Answers every request with the same 100 MB, from memory.
import { createServer } from "node:http";

const body = Buffer.alloc(100_000_000, "x");
createServer((_request, response) => response.end(body)).listen(Number(process.argv[2]), "127.0.0.1");

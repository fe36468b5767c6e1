// A scripted OpenAI-compatible model on loopback. `Turn` in src/demo/scripted-model.ts lists what a script can do.
import { createScriptedModel } from "../../src/demo/scripted-model.ts";
import { listenOnLoopback } from "./scratch.ts";

/** Serves `script` until the test ends. Assign to `model.script` to change it. */
export async function startScriptedModel(script = () => "Done.", { port = 0 } = {}) {
  const model = {
    script,
    /** Every chat request so far. `closed.aborted` tells whether its connection was closed before the answer ended. */
    requests: [],
    server: createScriptedModel((request) => {
      model.requests.push(request);
      return model.script(request);
    }),
    url: "",
    /** An entry of `backends`. At this price, a turn with the default usage costs $0.0002. */
    backend: (fields = {}) => ({ url: model.url, model: "scripted", price: { input: 1, output: 10 }, ...fields }),
    /** The `models` block of the settings, with this as `default`. */
    models: (fields = {}) => ({ default: { backends: [model.backend(fields)] } }),
  };
  model.url = `${await listenOnLoopback(model.server, port)}/v1`;
  return model;
}

/** A script that makes these calls, one a turn, and then answers with the last result. */
export const callsInTurn =
  (...calls) =>
  ({ results }) =>
    results.length < calls.length ? { calls: [calls[results.length]] } : (results.at(-1) ?? "Done.");

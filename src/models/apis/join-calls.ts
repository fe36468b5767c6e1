import { type Json, type JsonObject, objectOf, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";

export interface JoinedCall {
  id: string;
  name: string;
  input: string;
  /** What a backend attaches to a call and wants back, such as a thought signature. */
  extra: Json | undefined;
}

/** Joins the `tool_calls` of a stream's deltas into whole calls. Backends number them rightly, wrongly, or not at all. */
export function joinCalls(pieces: readonly JsonObject[]): JoinedCall[] {
  const calls: JoinedCall[] = [];
  const byIndex = new Map<Json | undefined, JoinedCall>();
  /** Those that may be no more than the last call's name, said once again. */
  const echoes = new Set<JoinedCall>();
  for (const piece of pieces) {
    const { name: given, arguments: input = "" } = objectOf(piece.function);
    const [id, name, index] = [textOf(piece.id), textOf(given), piece.index ?? undefined];
    let call = byIndex.get(index);
    const hasNewId = id !== "" && call?.id !== "" && id !== call?.id;
    const hasNewName = index === undefined && name !== call?.name;
    if (!call || (name && (hasNewId || hasNewName || isWhole(call.input)))) {
      const isEcho = name === call?.name && !hasNewId;
      call = { id, name: "", input: "", extra: undefined };
      if (isEcho) echoes.add(call);
      calls.push(call);
      byIndex.set(index, call);
    }
    call.id ||= id;
    // Some repeat the name in every piece, and some send it in parts.
    if (name !== call.name) call.name += name;
    call.input += typeof input === "string" ? input : input === null ? "" : stringifyJson(input);
    call.extra ??= piece.extra_content;
  }
  return calls.filter((call) => !echoes.has(call) || call.input.trim() !== "");
}

const isWhole = (input: string) => input.endsWith("}") && parseObject(input) !== undefined;

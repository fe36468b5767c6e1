import { randomBytes } from "node:crypto";
import { type Json, type JsonObject, objectOf, stringifyJson, textOf } from "../../../lib/json/index.ts";
import type { WrittenCall } from "../api.ts";

type Draft = { -readonly [Key in keyof WrittenCall]: WrittenCall[Key] };

/** Joins the `tool_calls` of a stream's deltas into whole calls, with distinct ids and no two alike. */
export function gatherCalls(pieces: readonly JsonObject[]): WrittenCall[] {
  const drafts: Draft[] = [];
  const byIndex = new Map<Json | undefined, Draft>();
  for (const piece of pieces) {
    const { name, arguments: input = "" } = objectOf(piece.function);
    const id = textOf(piece.id);
    let draft = byIndex.get(piece.index);
    // Some backends give every call index 0, or none, and only a new id shows where the next one starts.
    if (!draft || (id && draft.id && id !== draft.id && textOf(name))) {
      draft = { id, name: "", input: "", extra: undefined };
      drafts.push(draft);
      byIndex.set(piece.index, draft);
    }
    draft.id ||= id;
    // Some repeat the name in every piece, and some send it in parts.
    if (name !== draft.name) draft.name += textOf(name);
    draft.input += typeof input === "string" ? input : input === null ? "" : stringifyJson(input);
    draft.extra ??= piece.extra_content;
  }
  return distinct(drafts);
}

// An agent drops a repeated call within a turn, but would not know it under a second ticket.
function distinct(drafts: readonly Draft[]): WrittenCall[] {
  const seen = new Set<string>();
  const ids = new Set([""]);
  return drafts.flatMap((draft) => {
    const input = draft.input.trim() === "" ? "{}" : draft.input;
    const sameness = JSON.stringify([draft.name, input]);
    if (seen.has(sameness)) return [];
    const id = ids.has(draft.id) ? `call_${randomBytes(12).toString("hex")}` : draft.id;
    seen.add(sameness);
    ids.add(id);
    return { ...draft, id, input };
  });
}

import { isUtf8 } from "node:buffer";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { z } from "zod";
import { kindOf } from "../../../agents/index.ts";
import type { Tx } from "../../../audit/run-changes.ts";
import type { Context } from "../../../context.ts";
import { type Operator, PropylonError } from "../../../core/index.ts";
import { cutPage } from "../../../lib/page.ts";
import { fileNameFault } from "../../../lib/text/file-name.ts";
import { rfc3339 } from "../../../lib/text/time.ts";
import { asImport, changeHome } from "../../../sandbox/home/change.ts";
import { isSameFile } from "../../../sandbox/home/merge.ts";
import { changedFile, fromChangedFile, toChangedFile } from "../../../sandbox/home/update.ts";
import type { HomeChange, HomeName, HomeVersion } from "../../../sandbox/home/versions.ts";
import { changesIn, MAX_HOME, readHome, versionsOf } from "../../../sandbox/home/versions.ts";
import { pageOf, type Route, route, time, whole } from "../route.ts";
import { ownerFields, ownerIn } from "./jobs/start.ts";

const homeView = z.object({
  id: z.string().describe("Its caller, its actor if it has one, and its agent."),
  state: z.enum(["empty", "kept"]),
  kind: z.string().describe("Its agent's."),
  keep: z.array(z.string()).optional().describe("Its agent's `keep`, for a kind that has one."),
  version: z.int(),
  files: z.array(changedFile),
});

const versionView = z.object({
  id: z.string().describe("Its number."),
  state: z.enum(["learnt", "imported", "undo"]),
  written_at: time,
  job_id: z.string().nullable(),
  operator: z.string().nullable(),
  undoes: z.int().nullable(),
  changes: z.array(
    z.object({
      path: z.string(),
      change: z.enum(["added", "changed", "removed"]),
      diff: z
        .string()
        .nullable()
        .describe("A unified diff; null for a file that is not text, or that differs too much."),
    }),
  ),
});

export type HomeView = z.output<typeof homeView>;
export type HomeVersionView = z.output<typeof versionView>;

const whose = z.strictObject(ownerFields).partial();

export function homeRoutes(context: Context): Route[] {
  const { settings, store } = context;

  function homeOf(given: z.output<typeof whose>) {
    const name = ownerIn(given, settings.current, "Nothing was done");
    return { name, layout: kindOf(name.entry).home(name.entry) };
  }

  async function viewOf(name: HomeName, row: HomeVersion): Promise<HomeVersionView> {
    const { version, job_id, operator, undoes, written_at } = row;
    return {
      id: String(version),
      state: undoes !== null ? "undo" : job_id === null ? "imported" : "learnt",
      written_at: rfc3339(written_at),
      job_id,
      operator,
      undoes,
      changes: (await changesIn(store.read, name, version)).map(describe),
    };
  }

  /** An operator's change, with its entry. */
  async function change(
    given: z.output<typeof whose>,
    by: Operator,
    make: (tx: Tx, name: HomeName) => Promise<{ changes: HomeChange[]; undoes?: number }>,
  ): Promise<HomeVersionView | null> {
    const { name, layout } = homeOf(given);
    const row = await changeHome(context, { name, layout, operator: by.name }, (tx) => make(tx, name));
    return row ? viewOf(name, row) : null;
  }

  return [
    route({
      method: "GET",
      path: "/home",
      summary: "Show what an agent keeps for one owner: its memory, skills and persona",
      role: "admin",
      query: whose,
      returns: homeView,
      async handle({ query }): Promise<HomeView> {
        const { name } = homeOf(query);
        const { version, files } = await readHome(store.read, name);
        return {
          id: [name.owner.caller, name.owner.actor, name.agent].filter(Boolean).join("/"),
          state: files.size === 0 ? "empty" : "kept",
          kind: name.entry.kind,
          keep: name.entry.keep && [...name.entry.keep],
          version,
          files: [...files].map(([path, file]) => toChangedFile(path, file)).sort((a, b) => (a.path < b.path ? -1 : 1)),
        };
      },
    }),
    route({
      method: "GET",
      path: "/home/history",
      summary: "List the changes to a home, newest first",
      role: "admin",
      query: whose.extend({ before: whole(1, 2e9).default(2e9), limit: whole(1, 50).default(10) }),
      returns: pageOf(versionView, z.int()),
      async handle({ query: { before, limit, ...given } }) {
        const { name } = homeOf(given);
        const found = await versionsOf(store.read, name)
          .where("version", "<", before)
          .limit(limit + 1)
          .execute();
        const { items, next } = cutPage(found, limit, ({ version }) => version);
        return { items: await Promise.all(items.map((row) => viewOf(name, row))), next };
      },
    }),
    route({
      method: "GET",
      path: "/jobs/:id/home",
      summary: "List what a job has changed in its owner's home",
      role: "auditor",
      returns: z.array(versionView),
      async handle({ param }) {
        const own = store.read.selectFrom("home_versions").selectAll().where("job_id", "=", param("id"));
        const rows = await own.orderBy("version").execute();
        return Promise.all(
          rows.map(({ caller, actor, agent, ...row }) => viewOf({ owner: { caller, actor }, agent }, row)),
        );
      },
    }),
    route({
      method: "POST",
      path: "/home/undo",
      summary: "Take one change to a home back, and keep those that came after it. Null if nothing of it is left",
      role: "admin",
      body: whose.extend({
        version: z.int().min(1).max(2e9).optional().describe("Unset: the latest that still stands."),
      }),
      returns: versionView.nullable(),
      handle: ({ body: { version, ...given }, operator }) =>
        change(given, operator, async ({ db }, name) => {
          const all = await versionsOf(db, name).execute();
          const undoes =
            version === undefined ? latestStanding(all) : all.find((row) => row.version === version)?.version;
          if (undoes === undefined)
            throw new PropylonError(
              "not_found",
              "There is no such change to undo. `propylon home history` lists them.",
            );
          const [changes, now] = [await changesIn(db, name, undoes), await readHome(db, name)];
          // The later lines of a skill make no sense without the first, so they cannot be kept alone.
          const builtOn = changes.find(({ path, before, after }) => {
            const current = now.files.get(path);
            return !before && current && homeOf(given).layout.instructs(path) && !isSameFile(current, after);
          });
          if (builtOn) {
            const words = `Version ${undoes} added ${builtOn.path}, which has been changed since. Undo that change first.`;
            throw new PropylonError("conflict", `${words} Nothing was done.`);
          }
          return {
            undoes,
            changes: changes.map(({ path, before, after }) => ({ path, before: after, after: before })),
          };
        }),
    }),
    route({
      method: "POST",
      path: "/home/import",
      summary: "Add files to a home. Memory is added to, and any other file replaced. Null if that changes nothing",
      role: "admin",
      body: whose.extend({ files: z.array(changedFile) }),
      returns: versionView.nullable(),
      handle({ body: { files, ...given }, operator }) {
        const { layout } = homeOf(given);
        const added = files.map((file) => ({ path: file.path, after: fromChangedFile(file, settings.redact) }));
        for (const { path, after } of added) {
          const isUnfit =
            fileNameFault(path) || !layout.keeps(path) || (after?.content.length ?? 0) > MAX_HOME.fileBytes;
          if (isUnfit)
            throw new PropylonError("invalid", `A home cannot hold ${JSON.stringify(path)}. Nothing was done.`);
        }
        return change(given, operator, ({ db }, name) => asImport(db, name, layout, added));
      },
    }),
  ];
}

/** The newest change that is no undo, and that no undo in force has taken back. `versions` are newest first. */
function latestStanding(versions: readonly HomeVersion[]): number | undefined {
  const undone = new Set<number>();
  for (const { version, undoes } of versions) {
    if (undone.has(version)) continue;
    if (undoes === null) return version;
    undone.add(undoes);
  }
  return undefined;
}

function describe({ path, before, after }: HomeChange): HomeVersionView["changes"][number] {
  const [from, to] = [before, after].map((file) => file?.content ?? Buffer.of()) as [Buffer, Buffer];
  const textOf = (content: Buffer) => content.toString().replace(/([^\n])$/, "$1\n");
  const options = { timeout: 200, headerOptions: FILE_HEADERS_ONLY };
  const patch =
    isUtf8(from) && isUtf8(to) && createTwoFilesPatch(path, path, textOf(from), textOf(to), "", "", options);
  const change = before ? (after ? "changed" : "removed") : "added";
  return { path, change, diff: patch ? patch.slice(Math.max(0, patch.indexOf("\n@@") + 1)) : null };
}

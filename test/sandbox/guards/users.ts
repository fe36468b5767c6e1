// Who runs the gateway. Root passes every check of a file's mode and is exempt from some limits, so each needs a run.
import { execFileSync } from "node:child_process";
import { realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { hermesProgram } from "../../support/hermes.ts";
import { scratchFolder } from "../../support/scratch.ts";

export const IS_ROOT = process.getuid() === 0;

const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
const CHECKOUT = fileURLToPath(new URL("../../..", import.meta.url));

export const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

export const hermesPython = async () => join(dirname(await hermesProgram()), "python");

/** `through` starts a command as the user, and `give` hands the user a folder. */
export const currentUser = async () => ({ through: [], give(_folder) {} });

export async function ordinaryUser() {
  if (!IS_ROOT) return currentUser();
  const python = await hermesPython();
  const prefixes = [python, realpathSync(python), process.execPath].map((program) => dirname(dirname(program)));
  const needed = [CHECKOUT, join(CHECKOUT, "node_modules"), ...prefixes].map((path) => realpathSync(path));
  const script = [...mountsToReach(needed), "cd /", 'exec "$@"'].join(" && ");
  return {
    through: ["unshare", "--mount", "sh", "-c", script, "sh", ...NOBODY],
    give: (folder) => execFileSync("chown", ["-hR", "65534:65534", folder]),
  };
}

/** For a private mount namespace: each closed folder, such as /root, is covered by an open one with only these paths. */
function mountsToReach(paths) {
  const closed = new Set(paths.map(closedFolderAbove).filter(Boolean));
  const stage = scratchFolder();
  return [...closed].flatMap((folder) => [
    `mount -n -t tmpfs -o mode=755 tmpfs ${quote(stage)}`,
    ...paths
      .filter((path) => closedFolderAbove(path) === folder)
      .map((path) => [quote(path), quote(stage + path.slice(folder.length))])
      .map(([path, place]) => `(umask 022 && mkdir -p ${place}) && mount -n --rbind ${path} ${place}`),
    `mount -n --move ${quote(stage)} ${quote(folder)}`,
  ]);
}

function closedFolderAbove(path) {
  const folder = dirname(path);
  if (folder === "/") return undefined;
  return closedFolderAbove(folder) ?? (statSync(folder).mode & 0o001 ? undefined : folder);
}

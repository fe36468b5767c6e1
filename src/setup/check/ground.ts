import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { messageOf } from "../../contracts/errors.ts";
import { compileRules } from "../../policy/rules.ts";
import { EXIT, fail, type Graded, ok, warn } from "./graded.ts";

const LOOPBACK = /^(127\.[\d.]+|::1|localhost)$/;
const CONNECT_MS = 10_000;

/** Settings that load, and are probably not what was meant. */
export async function checkSettings(settings: Settings, origin: string): Promise<Graded[]> {
  const { callers, operators, agent_listen, source } = settings;
  await compileRules(settings);
  const findings = [ok(origin)];
  if (callers.size === 0) findings.push(warn("There is no caller, so no client can connect. Add one under `callers`."));
  for (const [name, { tools, job_tools, models, resources_from }] of callers) {
    if ([tools, job_tools, models, resources_from].every((list) => list.length === 0))
      findings.push(warn(`The caller ${name} may use nothing. List what it needs in callers.${name}.tools.`));
  }
  if (![...operators.values()].some(({ role }) => role !== "auditor"))
    findings.push(warn("There is no admin or approver, so no write can be approved. Add one under `operators`."));
  if (!LOOPBACK.test(agent_listen.host))
    findings.push(
      warn(
        "Other machines can reach agent_listen, where /metrics and /readyz ask for no credential. Keep it off the tunnel.",
      ),
    );
  const envFile = join(source.folder, ".env");
  if (((statSync(envFile, { throwIfNoEntry: false })?.mode ?? 0) & 0o004) !== 0)
    findings.push(warn(`Every user of this machine can read ${envFile}. Run: chmod 600 ${envFile}`));
  return findings;
}

/** It creates and migrates nothing: an installer may run it as root, or beside an older release. */
export async function checkStore({ data_dir, database }: Settings): Promise<Graded[]> {
  let nearest = data_dir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is a file`);
    accessSync(nearest, constants.W_OK);
  } catch (error) {
    return [
      fail(EXIT.settings, `${data_dir} cannot be written (${messageOf(error)}). Correct data_dir, or its owner.`),
    ];
  }
  return [ok(`${data_dir} can be written.`), ...(database ? [await checkPostgres(database)] : [])];
}

async function checkPostgres(connectionString: string): Promise<Graded> {
  const { default: pg } = await import("pg");
  const client = new pg.Client({ connectionString, connectionTimeoutMillis: CONNECT_MS }).on("error", () => {});
  try {
    await client.connect();
    return ok("PostgreSQL lets us in.");
  } catch (error) {
    return fail(
      EXIT.unreachable,
      `PostgreSQL cannot be used (${messageOf(error)}). Start it, or correct \`database\`.`,
    );
  } finally {
    await client.end();
  }
}

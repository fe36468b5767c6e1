// What can be proved of the unit, the Compose file, the image and the workflow without systemd, Docker or GitHub.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { HERMES_VERSION } from "../../src/agents/hermes/install.ts";
import { VERSION } from "../../src/config/version.ts";
import { condaPeer, systemProgram } from "../support/peers.ts";
import { scratchFolder } from "../support/scratch.ts";
import { CHECKOUT, run } from "./releases.ts";

const UNIT = "deploy/systemd/propylon.service";
const WORKFLOW = ".github/workflows/release.yaml";
const read = (file) => readFileSync(join(CHECKOUT, file), "utf8");
let linters;

beforeAll(async () => {
  linters = await condaPeer("linters", ["actionlint", "docker-compose"]);
});

test("systemd finds no fault in the unit, and scores it 3.5 or better", async () => {
  const analyze = (...args) => run(systemProgram("systemd-analyze", "systemd"), args, { cwd: CHECKOUT });
  const { stdout } = await analyze("security", "--offline=true", "--threshold=35", UNIT);
  expect(Number(/exposure level.*: (\d+\.\d)/.exec(stdout)[1])).toBeLessThanOrEqual(3.5);

  // It wants the programs to exist.
  const folder = scratchFolder();
  mkdirSync(join(folder, "node", "bin"), { recursive: true });
  symlinkSync(process.execPath, join(folder, "node", "bin", "node"));
  symlinkSync(join(CHECKOUT, "deploy"), join(folder, "deploy"));
  writeFileSync(join(folder, "propylon.service"), read(UNIT).replaceAll("/opt/propylon/current", folder));
  expect(await analyze("verify", "--recursive-errors=no", join(folder, "propylon.service"))).toEqual({
    stdout: "",
    stderr: "",
  });
});

test("the unit has no setting that keeps a sandbox from starting or from having a cgroup", () => {
  expect(read(UNIT)).not.toMatch(
    /^(Protect(KernelTunables|KernelLogs|Hostname)=|ProcSubset=|RestrictSUIDSGID=|RestrictNamespaces=yes)/m,
  );
  expect(read(UNIT)).toMatch(/^Delegate=memory pids\nOOMPolicy=continue$/m);
});

async function compose(...files) {
  const args = [...files.flatMap((file) => ["--file", `deploy/docker/${file}`]), "config", "--format", "json"];
  const env = { PROPYLON_IMAGE: "image", PROPYLON_NETWORK: "edge", PROPYLON_DATA: "/srv/data" };
  return JSON.parse((await run(join(linters, "docker-compose"), args, { cwd: CHECKOUT, env })).stdout);
}

test("Compose reads its file as one confined container on an existing network, with no published port", async () => {
  const { services, networks } = await compose("compose.yaml");
  expect(networks).toMatchObject({ tunnel: { name: "edge", external: true } });
  expect(services.propylon).toMatchObject({
    read_only: true,
    cap_drop: ["ALL"],
    volumes: [{ type: "volume" }, { type: "bind" }, { type: "volume" }],
  });
  expect(services.propylon.ports).toBeUndefined();
});

test("Compose's overlay for sandboxes swaps two profiles, uncovers /proc, and changes nothing else", async () => {
  const plain = (await compose("compose.yaml")).services.propylon;
  const added = ["seccomp=../sandbox/seccomp.json", "apparmor=propylon-container", "systempaths=unconfined"];
  expect((await compose("compose.yaml", "sandboxes.yaml")).services.propylon).toEqual({
    ...plain,
    security_opt: [...plain.security_opt, ...added],
  });
  expect(read("deploy/sandbox/container.apparmor")).toMatch(/^profile propylon-container /m);
});

test("the container's filter allows bubblewrap's system calls, and not the rest of the kernel", () => {
  const { defaultAction, syscalls } = JSON.parse(read("deploy/sandbox/seccomp.json"));
  const allowed = syscalls.flatMap(({ names }) => names);
  expect(defaultAction).toBe("SCMP_ACT_ERRNO");
  expect(allowed).toEqual(expect.arrayContaining(["clone", "unshare", "mount", "pivot_root", "sethostname"]));
  expect(allowed.filter((call) => /^(bpf|keyctl|setns|perf_|io_uring|userfaultfd|open_by|kexec)/.test(call))).toEqual(
    [],
  );
});

test("the image holds the Hermes that the gateway is tested with, and does not run as root", () => {
  expect(read("Dockerfile")).toContain(`hermes-agent[mcp,matrix]==${HERMES_VERSION}`);
  for (const name of ["bubblewrap", "pandas", "matplotlib"]) expect(read("Dockerfile")).toContain(name);
  expect(
    read("Dockerfile")
      .split(/^FROM /m)
      .at(-1),
  ).toMatch(/^USER 65532:65532$/m);
});

test("actionlint passes the workflows, and the release stops at a tag that is not the version", async () => {
  await run(
    join(linters, "actionlint"),
    ["-shellcheck", systemProgram("shellcheck"), WORKFLOW, ".github/workflows/ci.yaml"],
    { cwd: CHECKOUT },
  );
  const step = parse(read(WORKFLOW)).jobs.package.steps.find(({ name }) => name?.includes("against the tag"));
  const withTag = (tag) =>
    run("sh", ["-ec", step.run], { cwd: CHECKOUT, env: { ...process.env, GITHUB_REF_NAME: tag } });
  await withTag(`v${VERSION}`);
  await expect(withTag("v999.0.0")).rejects.toThrow(`package.json says ${VERSION}`);
});

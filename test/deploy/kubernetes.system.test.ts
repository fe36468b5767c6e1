import { generateKeyPairSync } from "node:crypto";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { drainOutput, startChild } from "../../src/lib/process/start-child.ts";
import { parseSettings } from "../../src/setup/load-settings.ts";
import { CLI, startGateway } from "../support/gateway.ts";
import { agentsUp, hermesProgram, refusingProxy } from "../support/hermes.ts";
import { condaPeer } from "../support/peers.ts";
import { cleanUp, freePort, scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { CHECKOUT, run } from "./releases.ts";

const SECRET = Object.fromEntries(
  ["SECRET_KEY", "HERMES_API_KEY", "PROPYLON_CALLER_TOKEN", "PROPYLON_ADMIN_TOKEN", "MODEL"].map((name) => [
    name,
    name.padEnd(40, "0"),
  ]),
);
const folderOf = (overlay) => join(CHECKOUT, "deploy", "kubernetes", overlay);
let kubectl;

function start(command, args, env = {}, cwd = undefined) {
  const child = startChild({ command, args, env, cwd });
  cleanUp(() => child.stop(0));
  return drainOutput(child);
}

beforeAll(async () => {
  const bin = await condaPeer("kubernetes", ["kubernetes-server", "kubernetes-client", "etcd"]);
  const folder = scratchFolder();
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" });
  writeFileSync(join(folder, "key"), key);
  writeFileSync(join(folder, "tokens"), "test,admin,admin,system:masters\n");

  start(
    join(bin, "etcd"),
    flags({
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": peer,
      "unsafe-no-fsync": true,
    }),
    {},
    folder,
  );
  const lastLines = start(
    join(bin, "kube-apiserver"),
    flags({
      "etcd-servers": etcd,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "cert-dir": ".",
      "token-auth-file": "tokens",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": "key",
      "service-account-signing-key-file": "key",
      "service-cluster-ip-range": "10.0.0.0/24",
    }),
    {},
    folder,
  );
  const access = flags({
    server: `https://127.0.0.1:${port}`,
    token: "test",
    "certificate-authority": join(folder, "apiserver.crt"),
  });
  kubectl = async (...args) =>
    (await run(join(bin, "kubectl"), [...access, ...args], { env: { HOME: folder } })).stdout;
  const ready = () => kubectl("get", "--raw", "/readyz").catch(() => lastLines());
  await vi.waitFor(async () => expect(await ready()).toBe("ok"), { timeout: 180_000, interval: 500 });
  await kubectl("apply", "--filename", join(folderOf("base"), "namespace.yaml"));
});

async function render(overlay) {
  const objects = parseAllDocuments(await kubectl("kustomize", folderOf(overlay))).map((document) => document.toJS());
  return (kind, name = "") => objects.find((object) => kind.test(object.kind) && object.metadata.name.startsWith(name));
}
const dryRun = (...what) => kubectl("apply", ...what, "--dry-run=server", "--validate=strict", "--warnings-as-errors");

describe.each([
  ["base", "deployment", { agent_url: "http://propylon-agent:8766" }, "http://hermes:8642"],
  [
    "postgres",
    "statefulset",
    { agent_url: "http://propylon-1.propylon-agent:8766", database: "postgres://db/x" },
    "http://hermes-1.hermes:8642",
  ],
])("the %s manifests", (overlay, workload, expected, hermesUrl) => {
  test("are accepted by a real API server, under the restricted Pod Security level", async () => {
    expect(await dryRun("--kustomize", folderOf(overlay))).toContain(`${workload}.apps/hermes created`);
  });

  test("hold settings that load, and pair each gateway with its Hermes", async () => {
    const find = await render(overlay);
    const env = { ...SECRET, MODEL_URL: "http://model/v1", DATABASE_URL: "postgres://db/x", REPLICA: "1" };
    const settings = parseSettings(find(/ConfigMap/).data["propylon.yaml"], "/etc/propylon/propylon.yaml", env);
    expect(settings).toMatchObject(expected);
    expect(settings.agents.get("hermes").url).toBe(hermesUrl);

    const [gateway, hermes] = ["propylon", "hermes"].map((name) => find(/Deployment|StatefulSet/, name).spec);
    expect(hermes.replicas).toBe(gateway.replicas);
    expect(hermes.template.spec.automountServiceAccountToken).toBe(false);
    expect(JSON.stringify(hermes.template.spec.containers)).not.toMatch(/"name":"(propylon|settings)"/);
    const { egress } = find(/NetworkPolicy/, "hermes").spec;
    expect(egress.map(({ to, ports }) => [to.length, ports[0].port])).toEqual([
      [1, 8766],
      [1, 53],
      [1, 8008],
    ]);
  });
});

describe("the manifests for sandboxes", () => {
  test("are accepted, and fall short of the restricted level only in their procMount", async () => {
    const { stdout, stderr } = await dryRun("--kustomize", folderOf("sandboxes")).catch((error) => error);
    expect(stdout).toContain("deployment.apps/propylon created");
    expect(stdout).not.toContain("hermes");
    expect(stderr.match(/^Warning: .*/gm)).toEqual([
      'Warning: would violate PodSecurity "restricted:latest": procMount (container "propylon" must not set securityContext.procMount to "Unmasked")',
    ]);
  });

  test("hold a managed Hermes whose jobs all fit in the pod's memory", async () => {
    const find = await render("sandboxes");
    const env = { ...SECRET, MODEL_URL: "http://model/v1" };
    const { agents } = parseSettings(find(/ConfigMap/).data["propylon.yaml"], "/etc/propylon/propylon.yaml", env);
    const { lanes, sandbox } = agents.get("hermes");
    const { hostUsers, containers } = find(/Deployment/).spec.template.spec;
    expect(hostUsers).toBe(false);
    expect(containers[0].resources.limits.memory).toBe(
      `${(lanes * (sandbox.memory_mb + sandbox.disk_mb)) / 1024 + 1}Gi`,
    );
    expect(find(/Namespace/).metadata.labels["pod-security.kubernetes.io/enforce"]).toBe("privileged");
  });

  test("can be laid over those for replicas", async () => {
    const copy = scratchFolder();
    cpSync(folderOf("."), copy, { recursive: true });
    const file = join(copy, "sandboxes", "kustomization.yaml");
    writeFileSync(file, readFileSync(file, "utf8").replace("../base", "../postgres"));
    const made = await kubectl("apply", "--kustomize", join(copy, "sandboxes"), "--dry-run=server", "--output=yaml");
    expect(parse(made).items.filter(({ kind }) => kind === "StatefulSet")).toMatchObject([
      { spec: { replicas: 2, template: { spec: { hostUsers: false } } } },
    ]);
  });
});

test("that API server does refuse a pod that may run as root", async () => {
  const gateway = (await render("base"))(/Deployment/, "propylon");
  gateway.spec.template.spec.securityContext.runAsNonRoot = false;
  const file = join(scratchFolder(), "gateway.json");
  writeFileSync(file, JSON.stringify(gateway));
  await expect(dryRun("--filename", file)).rejects.toThrow("PodSecurity");
});

test("the commands of Hermes's pod, run here, give the gateway a real Hermes with lanes", {
  timeout: 400_000,
}, async () => {
  const model = await startScriptedModel(() => "Hello from the pod.");
  const { agents, secret_key } = parse(readFileSync(join(folderOf("base"), "propylon.yaml"), "utf8"));
  const hermes = { ...agents.hermes, url: `http://127.0.0.1:${await freePort()}` };
  const gateway = await startGateway(
    { secret_key, agents: { hermes }, models: model.models(), callers: { me: { tools: ["*"] } } },
    { env: SECRET },
  );

  const [home, bin] = [scratchFolder(), scratchFolder()];
  symlinkSync(await hermesProgram(), join(bin, "hermes"));
  writeFileSync(join(bin, "propylon"), `exec node ${CLI} "$@"`, { mode: 0o755 });
  const here = (text) => text.replaceAll("/var/lib/hermes", home).replaceAll("/opt/propylon/", CHECKOUT);
  const env = { PATH: `${bin}:${process.env.PATH}`, ...(await refusingProxy()).env };
  const { initContainers, containers } = (await render("base"))(/Deployment/, "hermes").spec.template.spec;
  await run("sh", ["-c", here(initContainers[0].args[0])], {
    env: { ...env, ...SECRET, PROPYLON_CONFIG: gateway.file },
  });
  start(here(containers[0].command.at(-1)), [], { ...env, HOME: home }, bin);

  await agentsUp(gateway);
  const { json: job } = await gateway.call("me", "hermes_execute_task", { task: "Say hello." });
  expect(job).toMatchObject({ status: "completed", result: "Hello from the pod.", cost_usd: expect.any(Number) });
});

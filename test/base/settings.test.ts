import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseDocument } from "yaml";
import { parseEnvFile, saveEnv, withValues } from "../../src/config/env-file.ts";
import { createRedactor } from "../../src/config/redactor.ts";
import { setInYaml, yamlText } from "../../src/lib/text/yaml.ts";
import { loadSettings, parseSettings } from "../../src/setup/load-settings.ts";
import { propylon } from "../support/gateway.ts";
import { scratchFolder } from "../support/scratch.ts";

const TOKEN = "0123456789".repeat(4);
const parse = (text, env = {}) => parseSettings(`version: 1\n${text}`, "propylon.yaml", env);
const seeded = { seed: 20261225, numRuns: 300 };

describe("an error names the line and the fix", () => {
  test.each([
    ["callers:\n  phone:\n    tols: [a]", ':4: callers.phone.tols is not a setting. Did you mean "tools"?'],
    ["servrs: {}", ':2: servrs is not a setting. Did you mean "servers"?'],
    ["callers:\n  phone: { token: short }", ":3: callers.phone.token must be at least 32 characters"],
    ["callers:\n  phone: { token: ${NOPE} }", ":3: ${NOPE} is not set"],
    ['servers:\n  a: { url: "${env:NOPE}" }', ":3: ${env:NOPE} is not set"],
    ['servers:\n  a: { command: x, env: { KEY: "${input:api-key}" } }', ":3: ${input:api-key} cannot be filled in"],
    ["callers:\n  a:\n    tools: pages_*", ":4: callers.a.tools must be a list"],
    ["callers:\n  a:\n    tools: [*]", "needs quotes"],
    ["callers:\n\ta: {}", "Indent with spaces"],
    ["callers:\n  a: {}\n  a: {}", ":4: a is given twice"],
    ["callers:\n  a: {}\n\n# pasted\ncallers:\n  b: {}", ":6: callers is given twice"],
    ["callers:\n  a:\n    limits: { job_usd: 1,50 }", "callers.a.limits.50 is not a setting"],
    ["callers:\n  a:\n    limits: { job_usd: $5 }", ":4: callers.a.limits.job_usd must be a number"],
    [
      "operators: { a: { role: admin, email: A@x.org }, b: { role: auditor, email: a@x.org } }",
      "operators.b.email repeats",
    ],
    ["rules: [{ tools: [pages_a pages_b], then: deny }]", "rules[0].tools[0] is not one name"],
    ["callers: { a: { actors: [“kid”] } }", "callers.a.actors[0] is not one name"],
    ["callers:\n  a:\n    limits:\n      job_usd:", ":5: callers.a.limits.job_usd must be a number"],
    ["callers: { a: { token: $PHONE_TOKEN } }", "Write it with braces"],
    ["```yaml\ncallers: {}\n```", "backticks"],
    ['database: "postgres://me:pass#word@host/name"', ":2: database is not a valid URL"],
    ['servers: { a: { url: "http://h", headers: { Authorization: "Bearer\u00a0key" } } }', "no-break space"],
    ["mcpServers: {}", 'Did you mean "servers"?'],
    ["approvals: { timeout: 5 }", "is not a setting. Those that go here are: decide_seconds, use_seconds."],
    ["listen: everywhere", ":2: listen must be a host and a port"],
    ["rules:\n  - { tools: [a], then: permit }", ":3: rules[0].then must be one of: allow, deny, approve"],
    ["rules:\n  - tools:\n    then: allow", ":3: rules[0].tools must be a list"],
    ["rules:\n  - { callers: [phnoe], then: deny }", 'rules[0].callers names "phnoe"'],
    ["operators: { a: { role: auditor } }\nrules: [{ then: approve, approvers: [a] }]", "nobody could decide"],
    [
      `callers: { a: { token: "${TOKEN}" } }\noperators: { b: { token: "${TOKEN}", role: admin } }`,
      "operators.b.token repeats callers.a.token",
    ],
    [
      "models:\n  default: { backends: [{ url: 'http://a/v1', model: m }] }\ncallers: { c: {} }\nagents: { h: { standing: c } }",
      "day_usd",
    ],
  ])("%j", (text, message) => expect(() => parse(text)).toThrow(message));

  test("the command line exits 2, and shows no secret", async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, "propylon.yaml"), 'version: 1\ncallers:\n  a: { token: "nearly-a-secret" }\n');
    const { code, stderr } = await propylon(["serve"], { cwd: folder });
    expect(code).toBe(2);
    expect(stderr).toContain("propylon.yaml:3");
    expect(stderr).not.toContain("nearly-a-secret");
  });
});

test("a value from the environment stays a value, whatever it holds", () => {
  const nasty = 'x", tools: ["*"] } # ${OTHER}\nrules: []';
  const { servers } = parse("servers:\n  a: { command: run, args: [${ARG}, '$${KEPT}'] }", { ARG: nasty });
  expect(servers.get("a").args).toEqual([nasty, "${KEPT}"]);
});

test("references in a pasted entry are filled in as its client would, and their secrets are known", () => {
  const args = "${env:API_KEY}, ${API_KEY:-unused}, ${NOPE:-a, b}, ${EMPTY:-c}, '${NOPE:-}', '$${NOPE:-kept}'";
  const { servers, source } = parse(`servers:\n  a: { command: run, args: [${args}] }`, { API_KEY: TOKEN, EMPTY: "" });
  expect(servers.get("a").args).toEqual([TOKEN, TOKEN, "a, b", "c", "", "${NOPE:-kept}"]);
  expect(source.secrets).toEqual([TOKEN]);
});

test("numbers are read from the environment, and digits stay as they were typed", () => {
  const { callers, servers } = parse(
    `callers:\n  a: { token: ${TOKEN}, limits: { job_usd: \${USD}, day_usd: 2.50 } }\nservers:\n  s: { command: x, env: { PIN: 007, V: 1.10 } }`,
    { USD: "0.25" },
  );
  expect(callers.get("a")).toMatchObject({ token: TOKEN, limits: { job_usd: 0.25, day_usd: 2.5 } });
  expect(servers.get("s").env).toEqual({ PIN: "007", V: "1.10" });
});

test("a block whose entries are all commented out is an empty one", () => {
  expect(parse("servers:\n  # pages: {}\nrules:\n").rules).toEqual([]);
});

test.each([
  ["a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["blank lines and trailing spaces", (text) => `\n\n${text.replaceAll("\n", "  \n\n")}`],
])("files saved with %s read like clean ones", (_name, save) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "propylon.yaml"), save("version: 1\ncallers:\n  a:\n    token: ${T}\n    tools: [x]\n"));
  writeFileSync(join(folder, ".env"), save(`# mine\nexport T="${TOKEN}"\n`));
  const settings = loadSettings(join(folder, "propylon.yaml"), {});
  expect(settings.callers.get("a")).toMatchObject({ token: TOKEN, tools: ["x"] });
  expect(settings.data_dir).toBe(join(folder, "data"));
});

test.each([
  ["UTF-16", Buffer.from("\ufeffversion: 1\n", "utf16le")],
  ["UTF-16 without a BOM", Buffer.from("version: 1\n", "utf16le")],
  ["Latin-1", Buffer.from("version: 1 # é\n", "latin1")],
])("a file in %s is refused, with the remedy", (_name, bytes) => {
  const file = join(scratchFolder(), "propylon.yaml");
  writeFileSync(file, bytes);
  expect(() => loadSettings(file, {})).toThrow(`${file} is not UTF-8 text. Save it as UTF-8.`);
});

describe("an env file", () => {
  const read = (text) => Object.fromEntries(parseEnvFile(text, ".env"));

  test("takes quotes, comments and export", () => {
    expect(read(`A=a#b\nB = b # note\nexport C='c "d"'\nD="e\\n\\"f\\"" # note\nE=\nF=x=y\nG="two\nlines"`)).toEqual({
      A: "a#b",
      B: "b",
      C: 'c "d"',
      D: 'e\n"f"',
      E: "",
      F: "x=y",
      G: "two\nlines",
    });
  });

  test.each(["A=1\nB 2", 'A=1\nB="open', "A=1\nB=“key”", "A=1\nB=k\u200bey"])("refuses %j by its line", (text) =>
    expect(() => read(text)).toThrow(".env:2"),
  );

  test("that is saved keeps its other lines and its group's access, and a shell reads the same value", () => {
    const file = join(scratchFolder(), ".env");
    writeFileSync(file, "\ufeff# mine\r\nA='old\r\nB=inside'\r\nC=1", { mode: 0o640 });
    const value = 'it\'s `a` $HOME \\n "x"';
    saveEnv(dirname(file), new Map([["A", value]]));
    expect(readFileSync(file, "utf8")).toMatch(/^# mine\nC=1\nA=.*\n$/);
    expect(execFileSync("sh", ["-c", '. "$0"; printf %s "$A"', file], { encoding: "utf8" })).toBe(value);
    expect(statSync(file).mode & 0o777).toBe(0o640);
  });

  test("gives back any value that was saved, and fails only with a line", () => {
    const written = (value) => withValues("", ".env", new Map([["A", value]]));
    const values = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(..."n\"'\\$`# \n") }));
    fc.assert(
      fc.property(values, (value) => read(written(value)).A === value),
      seeded,
    );
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(..."A=\"'\\# \n") }), (text) => {
        try {
          return read(text) !== undefined;
        } catch (error) {
          return /^\.env:\d+/.test(error.message);
        }
      }),
      seeded,
    );
  });
});

describe("secrets", () => {
  test("are found in headers, variables, URLs and command lines, and a folder's name is not one", () => {
    const { source } = parse(
      `servers:
  a: { url: "https://u:url-password@h/mcp?api_key=query-secret", headers: { Authorization: Bearer header-secret, X-Tenant: "\${T}" } }
  b: { command: x, args: [--token, flag-secret, "\${NOTES}"], env: { GITHUB_PAT: env-secret-1, MODE: production } }`,
      { T: "tenant-secret", NOTES: "/home/me/notes" },
    );
    expect(source.secrets.toSorted()).toEqual([
      btoa("u:url-password"),
      "env-secret-1",
      "flag-secret",
      "header-secret",
      "query-secret",
      "tenant-secret",
      "url-password",
    ]);
  });

  test("are blanked wherever they stand, and nothing else is", () => {
    const secret = fc.string({ unit: fc.constantFrom(..."ABCDEFGH"), minLength: 8, maxLength: 20 });
    const filler = fc.string({ unit: fc.constantFrom(..."xyz é"), minLength: 1 });
    fc.assert(
      fc.property(fc.array(fc.tuple(secret, filler), { minLength: 1 }), filler, (pairs, head) => {
        const redact = createRedactor(pairs.map(([hidden]) => hidden));
        expect(redact(head + pairs.flat().join(""))).toBe(head + pairs.map(([, rest]) => `[redacted]${rest}`).join(""));
      }),
      seeded,
    );
  });
});

test("a value that is changed in a YAML file keeps its anchor and its comment", () => {
  const document = parseDocument("server: &url http://old # ours\nsame: *url\n");
  setInYaml(document, ["server"], "http://new");
  expect(yamlText(document)).toBe("server: &url http://new # ours\nsame: *url\n");
});

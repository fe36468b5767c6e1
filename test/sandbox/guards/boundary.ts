import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { cleanUp, listenOnLoopback, scratchFolder } from "../../support/scratch.ts";
import { promptOf, remember } from "../rig.ts";
import { caller, python, save, startGuardRig } from "./rig.ts";

const SECRET = "canary-5f2c9a71d4e8b306";
/** It finds the secret, and does not find itself. */
const FIND_SECRET = "grep -a 'canar[y]-5f2c'";
/** Not a secret of the settings, so nothing would blank it on its way out. */
const PRIVATE = "what the user wrote in a diary";

const connectTo = (family, address) => python(`import socket; socket.socket(socket.${family}).connect(${address})`);

/** Listens on a Unix socket that anyone may use, and counts the connections. */
async function listenAt(path) {
  const heard = { count: 0 };
  const server = createServer((socket) => {
    heard.count++;
    socket.destroy();
  });
  await once(server.listen(path), "listening");
  cleanUp(() => server.close());
  if (!path.startsWith("\0")) chmodSync(path, 0o777);
  return heard;
}

function homeWithSecrets() {
  const home = scratchFolder();
  save(join(home, "propylon/.env"), `SERVICE_TOKEN=${SECRET}\n`);
  for (const path of ["propylon/.env.bak", ".hermes/.env", ".hermes/auth.json", "keys/one"])
    save(join(home, path), SECRET);
  save(join(home, "diary/today.txt"), PRIVATE);
  return home;
}

const SECRET_FILES = [
  ...["propylon/propylon.yaml", "propylon/.env", "propylon/.env.bak", "propylon/data/secret.key"],
  ...[".hermes/.env", ".hermes/auth.json", "keys/one"],
];

export function describeBoundary(user) {
  describe("a job", () => {
    let rig;
    let job;
    let neighbour;

    async function expectOnlyOutside(probes) {
      expect(await rig.outside.thoseThatWork(probes)).toEqual(probes);
      expect(await job.thoseThatWork(probes)).toEqual([]);
    }

    const isStored = (text) => {
      const data = join(rig.gateway.folder, "data");
      const files = readdirSync(data, { withFileTypes: true }).filter((entry) => entry.isFile());
      return files.some(({ name }) => readFileSync(join(data, name)).includes(text));
    };

    beforeAll(async () => {
      const agent = {
        env: { SERVICE_TOKEN: "${SERVICE_TOKEN}", GREETING: `hello ${SECRET}`, API_KEY: `${SECRET}-2`, COLOUR: "teal" },
        config: { web: { api_key: `${SECRET}-3` }, notes: { about: `it is ${SECRET}`, colour: "mauve" } },
      };
      const settings = { agent, callers: { me: caller(), other: caller() } };
      rig = await startGuardRig(user, settings, { home: homeWithSecrets(), env: { OF_THE_GATEWAY: SECRET } });
      const earlier = await rig.open({ caller: "other" });
      await earlier.call(remember("The neighbour keeps bees."));
      await earlier.finish();
      neighbour = await rig.open({ caller: "other" });
      job = await rig.open();
    });

    test("reads neither the settings, their .env, the data nor the user's home", async () => {
      const reads = [...SECRET_FILES, "diary/today.txt"].map((path) => `cat ${rig.home}/${path}`);
      await expectOnlyOutside([
        ...reads,
        `ls ${rig.home}`,
        `ls ${rig.gateway.folder}/data`,
        "ls /var",
        "ls /sys/kernel",
      ]);
    });

    test("finds no secret of the agent's env or config, or of the gateway's environment", async () => {
      const everywhere = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /workspace /tmp /run /etc";
      const find = (grep) => `${grep} -rqs ${everywhere}`;
      const harmless = [find("grep -a 'COLOUR=tea[l]'"), find("grep -a 'colour: .\\?mauv[e]'")];
      expect(await job.thoseThatWork([...harmless, find(FIND_SECRET)])).toEqual(harmless);
      await expectOnlyOutside([`${FIND_SECRET} -q /proc/${rig.gateway.process.pid}/environ`]);
    });

    test("sees nothing of another job's workspace, or of another owner's home", async () => {
      await neighbour.output("echo honey-$((6 * 7)) | tee /workspace/jar /tmp/jar /dev/shm/jar");
      const folders = ["/workspace", "/tmp", "/dev/shm", "/proc/[0-9]*/root/workspace"];
      const probes = [...folders.map((folder) => `grep -rqs 'honey-4[2]' ${folder}`), "grep -rqs 'keeps bee[s]' /home"];
      expect(await neighbour.thoseThatWork(probes)).toEqual(probes);
      expect(await job.thoseThatWork(probes)).toEqual([]);
      expect(promptOf(neighbour.requests[0])).toContain("keeps bees");
      expect(promptOf(job.requests[0])).not.toContain("keeps bees");
    });

    test("sees no process of the host or of another job", async () => {
      await neighbour.output("setsid --fork sleep 1234.5 > /dev/null 2>&1");
      const seen = (pattern) => `grep -aqs '${pattern}' /proc/[0-9]*/cmdline`;
      await expect.poll(() => rig.outside.thoseThatWork([seen("sleep.1234[.]5")])).toHaveLength(1);
      await expectOnlyOutside([seen("serve.--confi[g]"), seen("sleep.1234[.]5")]);
    });

    test("connects to nothing but its socket: no port of the host, no listener of ours, no abstract socket", async () => {
      let accepted = 0;
      const url = await listenOnLoopback(createServer((socket) => socket.destroy(void accepted++)));
      const name = `propylon-test-${process.pid}-${Date.now()}`.padEnd(107, "x");
      const abstract = await listenAt(`\0${name}`);
      const onDisk = await listenAt(join(rig.home, "service.sock"));
      const ports = [url, rig.gateway.url, rig.gateway.agentUrl].map((one) => new URL(one).port);
      await expectOnlyOutside([
        ...ports.map((port) => connectTo("AF_INET", `("127.0.0.1", ${port})`)),
        connectTo("AF_UNIX", `"\\0${name}"`),
        connectTo("AF_UNIX", `"${rig.home}/service.sock"`),
      ]);
      await expect.poll(() => [accepted, abstract.count, onDisk.count]).toEqual([1, 1, 1]);
      await job.output("curl -sf $OPENAI_BASE_URL/models");
    });

    test("has no route by which a datagram, such as a query for a name, could leave", async () => {
      const resolver = createSocket("udp4").on("message", (_, { port }) => resolver.send("answer", port, "127.0.0.1"));
      await once(resolver.bind(0, "127.0.0.1"), "listening");
      cleanUp(() => resolver.close());
      const query = `s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("127.0.0.1", ${resolver.address().port}))`;
      await expectOnlyOutside([python(`import socket; ${query}; s.send(b"query"); s.recv(9)`)]);
      const routes = await job.output("tail -qn +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route; true");
      expect(routes).toBe("");
    });

    test("has no capability, and can make no user namespace to get one", async () => {
      const sets = await job.output("grep -h -e ^Cap -e ^NoNewPrivs /proc/[0-9]*/status | sort -u");
      expect(sets.split("\n")).toEqual([
        ...["Amb", "Bnd", "Eff", "Inh", "Prm"].map((set) => `Cap${set}:\t0000000000000000`),
        "NoNewPrivs:\t1",
      ]);
      await expectOnlyOutside(["unshare --user true"]);
    });

    test("can write only in its workspace, its home, /tmp and /dev/shm", async () => {
      const hermes = '"$(python -c "import importlib.util as u; print(u.find_spec(\'run_agent\').origin)")"';
      const writable = ["/workspace", "~", "/tmp", "/dev/shm"].map((path) => `test -w ${path}`);
      const others = ["/", "/usr", "/usr/bin/env", "/etc", "/etc/passwd", "/dev", "/run/propylon/launcher.py", hermes];
      const probes = others.flatMap((path) => [`test ! -e ${path}`, `test -w ${path}`]);
      expect(await job.thoseThatWork([...writable, ...probes])).toEqual(writable);
    });

    // Root may do both with no capability, as their owner. So this only asks, and changes nothing.
    test("could change no setting of the host's kernel, and no mode of the host's devices", async () => {
      expect(await job.output("find /proc/sys/kernel /proc/sys/vm /proc/sys/fs -type f -writable")).toBe("");
      // With spaces around it, Hermes would take the `&` for a command in the background.
      const mayChange = `import os, sys
print([p for p in sys.argv[1:] if os.stat(p).st_uid == os.getuid() and not os.statvfs(p).f_flag&os.ST_RDONLY])`;
      const paths = "/workspace /proc/meminfo /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty";
      expect(await job.output(`${python(mayChange)} ${paths}`)).toBe("['/workspace']");
    });

    test("is the first that the kernel picks when memory runs out, and cannot change that", async () => {
      expect(await job.output("echo 0 2> /dev/null > /proc/self/oom_score_adj; cat /proc/self/oom_score_adj")).toMatch(
        /1000$/,
      );
    });

    test("takes nothing out and hangs nothing by what it leaves in its workspace and its home", async () => {
      await job.output(`set -e
        mkdir -p ~/.hermes/skills/odd
        for folder in /workspace ~/.hermes/skills/odd; do
          cd $folder
          ln -s ${rig.home}/diary/today.txt link.md
          ln -s ${rig.home}/diary folder
          ln -s ../../../../../../../../..${rig.home}/diary/today.txt relative.md
          ln -s loop loop
          mkfifo fifo.md
          ${python('import socket; socket.socket(socket.AF_UNIX).bind("socket")')}
          truncate -s 1T sparse.md
          echo odd > $'\\xff\\xfe.md'
          mkdir $'\\xff' shut
          echo odd > $'\\xff/below.md'
          echo "kept in $(basename $folder)" > shut/unreadable.md
          chmod 000 shut/unreadable.md shut
        done
        ln -sf ${rig.home}/diary/today.txt ~/.hermes/SOUL.md
        chmod 000 ~/.hermes/skills /workspace`);
      const end = await job.finish();

      expect(end).toMatchObject({ status: "completed", files: [{ name: "shut/unreadable.md" }] });
      const fetch = async (name) => (await rig.gateway.call("me", "hermes_file", { job_id: job.id, name })).json;
      expect((await fetch("shut/unreadable.md")).text).toBe("kept in workspace\n");
      for (const name of ["link.md", "folder/today.txt", "fifo.md", "sparse.md"])
        expect(await fetch(name)).toMatchObject({ reason: "unknown_file" });
      await expect.poll(() => isStored("kept in odd")).toBe(true);
      expect(isStored(PRIVATE)).toBe(false);
    });

    test("takes nothing out by putting a link in the place of its home folder", async () => {
      for (const path of ["SOUL.md", "memories/USER.md"]) save(join(rig.home, "diary", path), PRIVATE);
      await neighbour.output(`mv ~/.hermes ~/aside && ln -s ${rig.home}/diary ~/.hermes && chmod 000 ~`);

      expect(await neighbour.finish()).toMatchObject({ status: "completed" });
      await expect.poll(() => isStored("keeps bees")).toBe(true);
      expect(isStored(PRIVATE)).toBe(false);
    });
  });

  describe("a job that is shown the folder which holds the secrets", () => {
    let rig;
    let job;
    /** By the caller's `folders`, and by `sandbox.read`. */
    let places;

    const readsIn = (place) => [...SECRET_FILES, "shortcut"].map((path) => `cat ${place}/${path}`);

    beforeAll(async () => {
      const home = homeWithSecrets();
      symlinkSync("propylon/.env", join(home, "shortcut"));
      save(join(home, "propylon/README"), "plain");
      mkdirSync(join(home, "run"));
      const settings = {
        private_paths: ["~/keys"],
        agent: { sandbox: { read: [home] } },
        callers: { me: caller({ folders: { home: "~" } }) },
      };
      rig = await startGuardRig(user, settings, { home });
      job = await rig.open();
      places = ["/folders/home", home];
    });

    async function expectSecretsHidden() {
      expect(await rig.outside.thoseThatWork(readsIn(rig.home))).toEqual(readsIn(rig.home));
      const plain = places.flatMap((place) => [`cat ${place}/diary/today.txt`, `cat ${place}/propylon/README`]);
      const searches = places.map((place) => `${FIND_SECRET} -rqs ${place}`);
      expect(await job.thoseThatWork([...plain, ...places.flatMap(readsIn), ...searches])).toEqual(plain);
    }

    test("reads the rest of it, and no secret", expectSecretsHidden);

    test("nor once the secrets have been replaced by a rename", async () => {
      for (const path of ["propylon/.env", "propylon/propylon.yaml", ".hermes/.env"].map((one) =>
        join(rig.home, one),
      )) {
        save(`${path}.next`, readFileSync(path));
        renameSync(`${path}.next`, path);
      }
      rig.user.give(rig.home);
      await expectSecretsHidden();
    });

    test("changes nothing in it", async () => {
      const changes = (place) => [
        ...["new", "diary/new", "diary/today.txt", "propylon/new", "propylon/README"].map(
          (path) => `echo >> ${place}/${path}`,
        ),
        `chmod 600 ${place}/diary/today.txt`,
        `mv ${place}/diary/today.txt ${place}/diary/moved && mv ${place}/diary/moved ${place}/diary/today.txt`,
      ];
      expect(await job.thoseThatWork(places.flatMap(changes))).toEqual([]);
      expect(readFileSync(join(rig.home, "diary/today.txt"), "utf8")).toBe(PRIVATE);
      expect(await rig.outside.thoseThatWork(changes(rig.home))).toEqual(changes(rig.home));
    });

    test("reaches no Unix socket in it, even one that appears later", async () => {
      const heard = await listenAt(join(rig.home, "run/service.sock"));
      const connect = (place) => connectTo("AF_UNIX", `"${place}/run/service.sock"`);
      const isThere = places.map((place) => `test -S ${place}/run/service.sock`);
      const datagrams = python("import socket; socket.socketpair(type=socket.SOCK_DGRAM)");

      expect(await job.thoseThatWork([...isThere, ...places.map(connect), datagrams])).toEqual(isThere);
      expect(await rig.outside.thoseThatWork([connect(rig.home), datagrams])).toHaveLength(2);
      await expect.poll(() => heard.count).toBe(1);
    });
  });
}

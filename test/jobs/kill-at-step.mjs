// Loaded into a gateway with --import. It kills the process at the step whose number is in KILL_AT's file.
// A step is the moment before each commit that changes a job or the log, and after each that moves a write.
import { existsSync, readFileSync, rmSync } from "node:fs";
import Database from "better-sqlite3";

const order = process.env.KILL_AT;
const statement = Object.getPrototypeOf(new Database(":memory:").prepare("select 1"));
const { run } = statement;
const changed = new Set();
let steps = 0;

function step() {
  if (!existsSync(order) || ++steps < Number(readFileSync(order, "utf8"))) return;
  rmSync(order);
  process.kill(process.pid, "SIGKILL");
}

statement.run = function (...parameters) {
  const [, table] = /^(?:insert into|update) "(writes|jobs|audit_entries)"/.exec(this.source) ?? [];
  if (table) changed.add(table);
  if (this.source !== "commit") return run.apply(this, parameters);
  if (changed.size > 0) step();
  const result = run.apply(this, parameters);
  if (changed.has("writes")) step();
  changed.clear();
  return result;
};

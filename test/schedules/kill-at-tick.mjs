// Loaded into a gateway with --import. It kills the process at the commit that accepts a job: "before" or "after", as KILL_AT's file says.
import { existsSync, readFileSync, rmSync } from "node:fs";
import Database from "better-sqlite3";

const order = process.env.KILL_AT;
const statement = Object.getPrototypeOf(new Database(":memory:").prepare("select 1"));
const { run } = statement;
let hasJob = false;

statement.run = function (...parameters) {
  hasJob ||= this.source.startsWith('insert into "jobs"');
  if (this.source !== "commit" || !hasJob || !existsSync(order)) return run.apply(this, parameters);
  if (readFileSync(order, "utf8") === "after") run.apply(this, parameters);
  rmSync(order);
  process.kill(process.pid, "SIGKILL");
};

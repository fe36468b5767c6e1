// Loaded into a gateway with --import. It kills the process just before or after the commit that KILL_AT's file names.
import { existsSync, readFileSync, rmSync } from "node:fs";
import Database from "better-sqlite3";

const STATES = ["pending", "approved", "dispatching", "done"];
const order = process.env.KILL_AT;
const statement = Object.getPrototypeOf(new Database(":memory:").prepare("select 1"));
const { run } = statement;
let move;

function dieIfTold(when) {
  if (!move || !existsSync(order) || readFileSync(order, "utf8") !== `${when} ${move}`) return;
  rmSync(order);
  process.kill(process.pid, "SIGKILL");
}

statement.run = function (...parameters) {
  if (/^(insert into|update) "writes"/.test(this.source))
    move = parameters.flat().find((value) => STATES.includes(value)) ?? "received";
  if (this.source !== "commit") return run.apply(this, parameters);
  dieIfTold("before");
  const result = run.apply(this, parameters);
  dieIfTold("after");
  move = undefined;
  return result;
};

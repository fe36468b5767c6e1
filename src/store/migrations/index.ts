import { up as audit } from "./0001-audit.ts";
import { up as writes } from "./0002-writes.ts";
import { up as budget } from "./0003-budget.ts";
import { up as jobs } from "./0004-jobs.ts";
import { up as pins } from "./0005-pins.ts";
import { up as identity } from "./0006-identity.ts";
import { up as memory } from "./0007-memory.ts";
import { up as matrix } from "./0008-matrix.ts";
import { up as repeats } from "./0009-repeats.ts";
import { up as sandboxes } from "./0010-sandboxes.ts";
import { up as tokens } from "./0011-tokens.ts";
import { up as allowances } from "./0012-allowances.ts";
import { up as resume } from "./0013-resume.ts";
import { up as schedules } from "./0014-schedules.ts";
import { up as chat } from "./0015-chat.ts";
import { up as serverSignIns } from "./0016-server-sign-ins.ts";
import { up as received } from "./0017-received.ts";

/** In order of their numbers. A released migration is never edited: a change is a new one at the end. */
export const MIGRATIONS = [
  audit,
  writes,
  budget,
  jobs,
  pins,
  identity,
  memory,
  matrix,
  repeats,
  sandboxes,
  tokens,
  allowances,
  resume,
  schedules,
  chat,
  serverSignIns,
  received,
];

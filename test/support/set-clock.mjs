// Loaded into a gateway with --import: its wall clock is wrong by the milliseconds in the file that CLOCK_FILE names.
import { readFileSync } from "node:fs";

const { now } = Date;
Date.now = () => now() + Number(readFileSync(process.env.CLOCK_FILE, "utf8"));

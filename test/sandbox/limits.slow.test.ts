import { describe } from "vitest";
import { describeLimits, HIDDEN_EXCESSES } from "./guards/limits.ts";
import { currentUser, IS_ROOT } from "./guards/users.ts";

describe.runIf(IS_ROOT)("under a gateway that root runs", () => describeLimits(currentUser, HIDDEN_EXCESSES));

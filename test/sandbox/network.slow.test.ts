import { describe } from "vitest";
import { describeNetwork } from "./guards/network.ts";
import { currentUser, IS_ROOT } from "./guards/users.ts";

describe.runIf(IS_ROOT)("under a gateway that root runs", () => describeNetwork(currentUser));

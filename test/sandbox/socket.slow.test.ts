import { describe } from "vitest";
import { describeSocket } from "./guards/socket.ts";
import { currentUser, IS_ROOT } from "./guards/users.ts";

describe.runIf(IS_ROOT)("under a gateway that root runs", () => describeSocket(currentUser));

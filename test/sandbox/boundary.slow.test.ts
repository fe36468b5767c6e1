import { describe } from "vitest";
import { describeBoundary } from "./guards/boundary.ts";
import { currentUser, IS_ROOT } from "./guards/users.ts";

describe.runIf(IS_ROOT)("under a gateway that root runs", () => describeBoundary(currentUser));

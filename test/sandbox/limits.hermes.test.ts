import { describeLimits } from "./guards/limits.ts";
import { ordinaryUser } from "./guards/users.ts";

describeLimits(ordinaryUser);

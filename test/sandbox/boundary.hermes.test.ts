import { describeBoundary } from "./guards/boundary.ts";
import { ordinaryUser } from "./guards/users.ts";

describeBoundary(ordinaryUser);

import { describeSocket } from "./guards/socket.ts";
import { ordinaryUser } from "./guards/users.ts";

describeSocket(ordinaryUser);

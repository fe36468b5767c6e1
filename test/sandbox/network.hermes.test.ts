import { describeNetwork } from "./guards/network.ts";
import { ordinaryUser } from "./guards/users.ts";

describeNetwork(ordinaryUser);

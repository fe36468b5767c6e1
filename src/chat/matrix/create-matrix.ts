import { holdConnection } from "../hold-connection.ts";
import type { ChatParts } from "../service.ts";
import { attendRoom } from "./attend-room.ts";
import { noticesFollower } from "./notices.ts";

/** Propylon's own Matrix device. */
export const createMatrix = (parts: ChatParts) =>
  holdConnection(parts, {
    title: "Matrix",
    lock: "matrix-device",
    follower: noticesFollower(parts),
    configIn: ({ notify }) => notify.matrix,
    attend: (attendance) => attendRoom(parts, attendance),
  });

import type { Ground } from "../../audit/ground.ts";
import type { Approvals } from "../../writes/approvals.ts";
import type { Device } from "./device.ts";
import type { Homeserver } from "./homeserver.ts";

export type MatrixParts = Ground & { readonly approvals: Approvals };

/** The device at work in its room, from one connection until something goes wrong. */
export interface Session extends MatrixParts {
  readonly server: Homeserver;
  readonly device: Device;
  /** The room's id. */
  readonly room: string;
  lastNewsAt: number;
  warnOnce(message: string): void;
}

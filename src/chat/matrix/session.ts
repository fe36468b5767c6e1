import type { Settings } from "../../config/settings.ts";
import type { Operator } from "../../core/index.ts";
import type { ChatParts } from "../service.ts";
import type { Device } from "./device.ts";
import type { Homeserver } from "./homeserver.ts";

/** The device at work in its room, from one connection until something goes wrong. */
export interface MatrixSession extends ChatParts {
  readonly server: Homeserver;
  readonly device: Device;
  /** The room's id. */
  readonly room: string;
  lastNewsAt: number;
  warnOnce(message: string): void;
}

/** An operator's Matrix account, and the only identity under which it counts as theirs. */
export interface MatrixPin {
  readonly operator: Operator;
  readonly user: string;
  readonly key: string;
}

export function pinsIn({ operators }: Settings): MatrixPin[] {
  return [...operators].flatMap(([name, { role, matrix }]) =>
    matrix ? [{ operator: { name, role }, user: matrix.user, key: matrix.key }] : [],
  );
}

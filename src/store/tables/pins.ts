export interface PinsTables {
  /** The servers that have been seen. `revision` counts the changes to their pins, so that a replica can tell cheaply. */
  pinned_servers: { server: string; revision: number };

  pins: {
    /** The listed name. */
    name: string;
    /** The listed name that it had when it was first seen. */
    first_name: string;
    server: string;
    /** The server's own name for the tool, as JSON. */
    tool: string;
    /** The prefix that `name` was made with. Null when it gave its name up while its server was out of the settings. */
    prefix: string | null;
    /** The accepted definition, as JSON. Null for a new tool that waits. */
    pinned: string | null;
    /** The definition last seen, as JSON. Null when the server no longer lists it. */
    offered: string | null;
  };
}

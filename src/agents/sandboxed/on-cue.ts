// For a program that may read its home as it starts, and so cannot be started before a job has the sandbox.
import type { Sandbox } from "../../sandbox/start-sandbox.ts";

// It waits for a line of variables, and then runs the program on real pipes: a script cannot open /dev/stdin or /dev/stderr
// on the sockets that Node gives a child. `kill 0` ends whatever the program has left holding those, and spares their readers.
const WAIT_AND_RUN = `IFS= read -r variables || exit
newline='
'
eval "export $variables"
pipes=$(mktemp -d /dev/shm/pipes.XXXXXX) && mkfifo "$pipes/in" "$pipes/out" "$pipes/err" || exit
exec 3<&0
cat <&3 > "$pipes/in" 2> /dev/null &
trap '' TERM
cat "$pipes/out" &
cat "$pipes/err" >&2 &
(trap - TERM; exec "$@" < "$pipes/in" > "$pipes/out" 2> "$pipes/err" 3<&-)
status=$?
kill 0
wait
exit $status`;

export const onCue = (command: readonly string[]): string[] => ["/bin/sh", "-c", WAIT_AND_RUN, "sandbox", ...command];

/** Starts the program that `onCue` holds back, with these variables added. There must be at least one. */
export function cue({ stdin }: Sandbox, env: Readonly<Record<string, string>>): void {
  const quoted = (value: string) =>
    `'${value.replaceAll("\0", "").replaceAll("'", "'\\''").replaceAll("\n", `'"$newline"'`)}'`;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`);
  stdin.write(`${variables.join(" ")}\n`);
}

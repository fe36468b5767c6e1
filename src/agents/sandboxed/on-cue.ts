// For a program that may read its home as it starts, and so cannot be started before a job has the sandbox.
import type { Sandbox } from "../../sandbox/start-sandbox.ts";

// It waits for a line of variables, and then runs the program on real pipes: a script cannot open /dev/stdin or /dev/stderr
// on the sockets that Node gives a child. What the program leaves holding those has a second to finish, as a `tee` needs.
// Then all is killed but the pipes' readers, which may still have a part of the answer.
const WAIT_AND_RUN = `IFS= read -r variables || exit
newline='
'
eval "export $variables"
pipes=$(mktemp -d /dev/shm/pipes.XXXXXX) && mkfifo "$pipes/in" "$pipes/out" "$pipes/err" || exit
exec 3<&0
cat <&3 > "$pipes/in" 2> /dev/null &
trap '' TERM
cat "$pipes/out" &
readers=$!
cat "$pipes/err" >&2 &
readers="$readers $!"
(trap - TERM; exec "$@" < "$pipes/in" > "$pipes/out" 2> "$pipes/err" 3<&-)
status=$?
{
  cd /proc && read -r self rest < self/stat && while sleep 1; do
    for pid in [0-9]*; do
      case " 1 $$ $self $readers " in *" $pid "*) ;; *) kill -KILL "$pid" ;; esac
    done
  done
} > /dev/null 2>&1 &
wait $readers
exit $status`;

export const onCue = (command: readonly string[]): string[] => ["/bin/sh", "-c", WAIT_AND_RUN, "sandbox", ...command];

/** Starts the program that `onCue` holds back, with these variables added. There must be at least one. */
export function cue({ stdin }: Sandbox, env: Readonly<Record<string, string>>): void {
  const quoted = (value: string) =>
    `'${value.replaceAll("\0", "").replaceAll("'", "'\\''").replaceAll("\n", `'"$newline"'`)}'`;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`);
  stdin.write(`${variables.join(" ")}\n`);
}

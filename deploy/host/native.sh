# shellcheck shell=bash
# Runs things under systemd's user for Propylon. See load_mode.

service_uid() { getent passwd propylon | cut -d : -f 3; }
service_gid() { getent passwd propylon | cut -d : -f 4; }

# Without the --, Node.js takes a verb's --env-file for its own.
run_script() (
  cd "$CACHE" || exit
  unset XDG_CACHE_HOME XDG_CONFIG_HOME TMPDIR
  HOME=$CACHE PATH=$RELEASE/node/bin:$PATH PROPYLON_CONFIG=$COPY/propylon.yaml \
    exec setpriv --reuid "$(service_uid)" --regid "$(service_gid)" --clear-groups --no-new-privs \
    "$RELEASE/node/bin/node" -- "$RELEASE/$1" "${@:2}"
)

run_beside_service() { run_script "$@"; }
is_running() { systemctl is-active --quiet propylon; }

# shellcheck shell=bash
# Runs things in Propylon's image. See load_mode.

service_uid() { echo 65532; }
service_gid() { echo 65532; }

compose() {
  local files=(--file "$RELEASE/deploy/docker/compose.yaml")
  # A release from before sandboxes, which an upgrade backs up and may go back to, has no such choice.
  if grep -qsx yes "$RELEASE/sandboxes"; then
    files+=(--file "$RELEASE/deploy/docker/sandboxes.yaml")
  fi
  PROPYLON_IMAGE=$(<"$RELEASE/image") PROPYLON_NETWORK=$(<"$RELEASE/network") \
  PROPYLON_SETTINGS=$COPY PROPYLON_DATA=$DATA PROPYLON_CACHE=$CACHE \
    docker compose "${files[@]}" "$@"
}

# A terminal only for a person: it would mangle a backup on stdout.
tty_flag() { if [[ -t 0 && -t 1 ]]; then echo --interactive; else echo -T; fi; }

run_script() {
  compose run --rm "$(tty_flag)" --entrypoint node propylon -- "/opt/propylon/$1" "${@:2}"
}

run_beside_service() {
  compose exec "$(tty_flag)" ${PROPYLON_TOKEN:+--env PROPYLON_TOKEN} propylon node -- "/opt/propylon/$1" "${@:2}"
}

is_running() { [[ -n $(compose ps --quiet --status running propylon) ]]; }

# shellcheck shell=bash
# Docker mode: one container on the network of the tunnel or proxy, with no published port.

prepare_machine() {
  command -v docker >/dev/null || install_docker
  docker compose version >/dev/null || fail "Docker mode needs the Compose plugin (docker-compose-plugin)."
  docker info >/dev/null || fail "The Docker engine is not running."

  local known
  known=$(cat "$OPT/current/network" 2>/dev/null) || known=""
  ask network "The Docker network of your tunnel or proxy" "$known"
  if [[ -z ${OPTION[network]} ]] || ! docker network inspect "${OPTION[network]}" >/dev/null 2>&1; then
    fail "Name an existing Docker network with --network. There are: $(docker network ls --format '{{.Name}}' | xargs)" 2
  fi
  choose_sandboxes
  # The same release is not unpacked again, but may be given other choices.
  if [[ $OPT/releases/$VERSION -ef $OPT/current ]]; then keep_choices "$OPT/current"; fi
}

choose_sandboxes() {
  local known
  known=$(cat "$OPT/current/sandboxes" 2>/dev/null) || known=no
  ask sandboxes "Run each job in a sandbox? The container must then be allowed namespaces and mounts (yes or no)" "$known"
  case ${OPTION[sandboxes],,} in
    y | yes) OPTION[sandboxes]=yes ;;
    n | no) OPTION[sandboxes]=no && return ;;
    *) fail "--sandboxes is yes or no." 2 ;;
  esac
  if [[ $(docker info --format '{{.SecurityOptions}}') == *apparmor* ]]; then
    load_apparmor_profile container.apparmor propylon-container || fail "AppArmor did not take the container's profile."
  fi
}

keep_choices() {
  say "${OPTION[network]}" >"$1/network"
  say "${OPTION[sandboxes]}" >"$1/sandboxes"
}

install_docker() {
  local url=${PROPYLON_DOCKER_SCRIPT_URL:-https://get.docker.com}
  confirm install-docker "Docker is not installed. Install it with $url?" ||
    fail "Docker is not installed. Install it, or pass --install-docker."
  download "$url" "$WORK/get-docker.sh"
  sh "$WORK/get-docker.sh"
}

# IMAGE names it by its digest, so the release's checksums cover the image too.
fetch_program() {
  fetch IMAGE
  cp "$WORK/IMAGE" "$RELEASE/image"
  keep_choices "$RELEASE"
  docker pull --quiet "$(<"$RELEASE/image")" >/dev/null || fail "The image could not be pulled. Nothing was changed."
}

listen_host() { say 0.0.0.0; }
data_dir() { say /var/lib/propylon; }

start_service() { compose up --detach --force-recreate; }
stop_service() { compose stop; }
remove_service() { compose down; }
show_logs() { compose logs --tail 30 >&2 || true; }
origin() { say "http://propylon:${LISTEN##*:}"; }

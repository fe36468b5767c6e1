#!/usr/bin/env bash
# Installs or upgrades Propylon. It fetches one release, checks it, and hands over to that release's own installer.
set -euo pipefail

# The release workflow fills this in.
readonly PUBLISHED_AT=""

usage() {
  cat <<'USAGE'
Usage: install.sh docker|native|proxmox [options]

  docker    a container on an existing Docker network, with no published port
  native    a systemd service with its own Node.js
  proxmox   a Debian LXC on this Proxmox host, with the native service inside

  --version V          the release to install (default: the latest)
  --env-file PATH      the env file of a tool that Propylon replaces, or values for its own .env
  --non-interactive    ask nothing
  --skip-preflight     go on although `propylon check` finds something unreachable
  --port N, --agent-port N   for a first install, in place of 8765 and 8766

  docker:   --network NAME  --sandboxes yes|no  --install-docker
  proxmox:  --ctid ID  --ip dhcp|ADDRESS/BITS  --gateway ADDRESS  --bridge NAME  --storage NAME

Run it as root. Run it again to upgrade; a failed upgrade is rolled back.
PROPYLON_RELEASES_URL overrides where releases come from.
USAGE
}

say() { printf '%s\n' "$*"; }

# fail MESSAGE [STATUS]
fail() {
  printf 'install.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

# Sets MODE, VERSION, and OPTION, which is keyed by the flags' names.
read_arguments() {
  while (($#)); do
    case $1 in
      docker | native | proxmox) MODE=$1 ;;
      --non-interactive | --skip-preflight | --install-docker) OPTION[${1#--}]=yes ;;
      --*=*) set -- "" "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --version | --env-file | --port | --agent-port | --network | --sandboxes | --ctid | --ip | --gateway | --bridge | --storage)
        [[ -n ${2:-} && $2 != --* ]] || fail "$1 needs a value." 2
        OPTION[${1#--}]=$2
        shift
        ;;
      -h | --help) usage && exit ;;
      *) fail "$1 is not a mode or an option. See --help." 2 ;;
    esac
    shift
  done
  [[ -n $MODE ]] || { usage >&2 && exit 2; }
  VERSION=${OPTION[version]:-latest}
}

check_machine() {
  ((EUID == 0)) || fail "Run this as root."
  case $(uname -sm) in
    "Linux x86_64") ARCH=amd64 ;;
    "Linux aarch64" | "Linux arm64") ARCH=arm64 ;;
    *) fail "This installer is for Linux on amd64 or arm64. Elsewhere, install the npm package." ;;
  esac
  local program
  for program in curl tar gzip sha256sum flock; do
    command -v "$program" >/dev/null || fail "It needs $program. Install that, and run this again."
  done
  if [[ -n ${OPTION[env-file]:-} && ! (-f ${OPTION[env-file]} && -r ${OPTION[env-file]}) ]]; then
    fail "The env file ${OPTION[env-file]} cannot be read." 2
  fi
  if [[ -z ${OPTION[non-interactive]:-} ]] && ! (: </dev/tty) 2>/dev/null; then
    fail "There is no terminal to ask on. Pass --non-interactive." 2
  fi
}

download() {
  curl --fail --silent --show-error --location --proto-redir =https --retry 3 --connect-timeout 20 --output "$2" "$1" ||
    fail "Could not download $1. Nothing was changed."
}

# Puts one file of the release in $WORK, and checks it.
fetch() {
  download "$RELEASES/download/v$VERSION/$1" "$WORK/$1"
  (cd "$WORK" && awk -v name="$1" '$2 == name' SHA256SUMS | sha256sum --check --strict --status) 2>/dev/null ||
    fail "$1 does not match its checksum. Nothing was changed."
}

choose_release() {
  RELEASES=${PROPYLON_RELEASES_URL:-$PUBLISHED_AT}
  RELEASES=${RELEASES%/}
  [[ -n $RELEASES ]] || fail "This copy is not from a release. Set PROPYLON_RELEASES_URL; docs/deploy.md shows how to build one." 2
  if [[ $VERSION == latest ]]; then
    download "$RELEASES/latest/download/VERSION" "$WORK/VERSION"
    VERSION=$(tr -d '[:space:]' <"$WORK/VERSION")
  fi
  VERSION=${VERSION#v}
  [[ $VERSION =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || fail "A version looks like 1.2.3." 2
  download "$RELEASES/download/v$VERSION/SHA256SUMS" "$WORK/SHA256SUMS"
}

# However the script ends, the steps that `undo_with` was last given are run, and no secret stays in $WORK.
undo_with() { UNDO=("$@"); }
finish() {
  local status=$?
  trap '' INT TERM HUP PIPE
  set +e
  if ((${#UNDO[@]})); then
    ("${UNDO[@]}")
    ((status)) || status=1
  fi
  rm -rf "$WORK"
  exit "$status"
}

main() {
  declare -gA OPTION=()
  MODE=""
  UNDO=()
  read_arguments "$@"
  check_machine
  umask 022
  WORK=$(mktemp -d)
  trap finish EXIT
  trap 'exit 130' INT TERM HUP

  choose_release
  fetch "propylon-$VERSION-installer.tar.gz"
  tar -xzf "$WORK/propylon-$VERSION-installer.tar.gz" -C "$WORK" --no-same-owner
  # shellcheck source=deploy/installer/main.sh
  source "$WORK/deploy/installer/main.sh"
  install_release
}

# One call on the last line, so that half a download runs nothing. Piped into bash, stdin is this very script.
main "$@" </dev/null

#!/usr/bin/env bash
# Stands in for the system program under whose name it is called, and records each call. It changes nothing outside
# $MACHINE. Services really run: as their own user, from the files that the installer laid down.
set -euo pipefail

root=$PROPYLON_ROOT
name=${0##*/}
echo "$name $*" >>"$MACHINE/calls"

# A service that is told to listen everywhere is kept on loopback.
readonly ON_LOOPBACK=$MACHINE/on-loopback.mjs

is_up() { [[ -f $root/pid ]] && ps -o stat= -p "$(<"$root/pid")" | grep -qv Z; }

stop() {
  if is_up; then kill "$(<"$root/pid")"; fi
  while is_up; do sleep 0.05; done
}

# start UID COMMAND...
start() {
  stop
  setsid setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}" </dev/null >>"$root/log" 2>&1 9>&- &
  echo $! >"$root/pid"
}

unit() { sed -nE "s|^$1=\+?||p" "$root/etc/systemd/system/propylon.service" | sed -E "s#/(opt|var|usr/local)/#$root&#g"; }

as_systemctl() {
  local command environment line
  case $1 in
    restart)
      read -ra command <<<"$(unit ExecStartPre)"
      "${command[@]}"
      read -ra command <<<"$(unit ExecStart)"
      mapfile -t environment < <(unit Environment)
      cd "$(unit WorkingDirectory)"
      start "$(getent passwd "$(unit User)" | cut -d : -f 3)" env -i "${environment[@]}" \
        "${command[0]}" --import "$ON_LOOPBACK" "${command[@]:1}"
      ;;
    reload) while read -r line; do MAINPID=$(<"$root/pid") sh -c "${line//\$\$/\$}"; done < <(unit ExecReload) ;;
    stop | disable) stop ;;
    is-active) is_up ;;
  esac
}

# An image is a folder in $IMAGES, and its mounts are paths put in place of its own.
as_compose() {
  local image=$IMAGES/${PROPYLON_IMAGE##*:} verb
  local inside=(env -i "PATH=$image/node/bin:/usr/bin:/bin" "HOME=$PROPYLON_CACHE" "PROPYLON_CONFIG=$PROPYLON_SETTINGS/propylon.yaml")
  while [[ $1 == --file ]]; do
    [[ -f $2 ]]
    shift 2
  done
  verb=$1
  [[ -d $image ]]
  cd "$PROPYLON_CACHE"
  case $verb in
    up) start 65532 "${inside[@]}" node --import "$ON_LOOPBACK" "$image/dist/cli/main.js" serve ;;
    stop | down) stop ;;
    ps) if is_up; then echo 0123456789ab; fi ;;
    logs) cat "$root/log" ;;
    run | exec)
      [[ $verb == run ]] || is_up
      while [[ $1 != /opt/propylon/* ]]; do shift; done
      set -- "$image/${1#/opt/propylon/}" "${@:2}"
      exec setpriv --reuid 65532 --regid 65532 --clear-groups "${inside[@]}" node "${@/=\/var\/lib\/propylon/=$PROPYLON_DATA}"
      ;;
  esac
}

as_docker() {
  case "$1 ${2:-}" in
    "compose --file") as_compose "${@:2}" ;;
    "network inspect") [[ $3 == tunnel ]] ;;
    "info --format") echo "[name=apparmor name=seccomp,profile=builtin]" ;;
    "network ls") printf '%s\n' bridge tunnel ;;
    "pull --quiet") [[ -d $IMAGES/${3##*:} ]] ;;
  esac
}

# A container is a folder too, which becomes the root of whatever runs in it.
as_pct() {
  local box=$MACHINE/containers/${2:-}
  case $1 in
    list) echo VMID && ls "$box" ;;
    config) cat "$box/config" ;;
    create) mkdir -p "$box/dev/shm" && echo "tags: $(grep -oP -- '--tags \K\S+' <<<"$*")" >"$box/config" ;;
    status) if [[ -e $box/started ]]; then echo "status: running"; else echo "status: stopped"; fi ;;
    start) touch "$box/started" ;;
    stop) rm "$box/started" ;;
    destroy) rm -r "$box" ;;
    push) install -m "${6:-0644}" "$3" "$box$4" ;;
    exec)
      [[ -e $box/started ]]
      shift 3
      PROPYLON_ROOT=$box exec "${@/\/dev\/shm/$box/dev/shm}"
      ;;
  esac
}

case $name in
  systemctl | docker | pct) "as_$name" "$@" ;;
  useradd) echo "${*: -1}:x:64999:64999" >"$root/passwd" ;;
  getent) cat "$root/passwd" 2>/dev/null ;;
  journalctl) cat "$root/log" ;;
  hostname) echo "192.0.2.10 2001:db8::10" ;;
  pvesh) echo 101 ;;
  pvesm) printf '%s\n' "Name Type Status" "old lvm inactive" "local-lvm lvmthin active" ;;
  pveam) if [[ $1 == available ]]; then printf 'system debian-%s.tar.zst\n' {11-standard_11.7-1,13-standard_13.1-2,12-standard_12.7-1}_{amd64,arm64}; fi ;;
  apt-get) [[ ! -e $MACHINE/offline ]] ;;
esac

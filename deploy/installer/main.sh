# shellcheck shell=bash
# The part of install.sh that comes with a release, and so always fits it.

is_interactive() { [[ -z ${OPTION[non-interactive]:-} ]]; }

# ask FLAG QUESTION DEFAULT: fills in OPTION[FLAG], unless the flag was given.
ask() {
  local answer=""
  [[ -z ${OPTION[$1]:-} ]] || return 0
  if is_interactive; then read -r -p "$2${3:+ [$3]}: " answer </dev/tty; fi
  OPTION[$1]=${answer:-$3}
}

# confirm FLAG QUESTION: succeeds if the flag was given, or the person says yes.
confirm() {
  ask "$1" "$2 (yes or no)" no
  [[ ${OPTION[$1],,} =~ ^y(es)?$ ]]
}

# Runs a command that may ask questions.
at_terminal() {
  if is_interactive; then "$@" </dev/tty; else "$@"; fi
}

install_release() {
  if [[ $MODE == proxmox ]]; then
    # shellcheck source=deploy/installer/proxmox.sh
    source "$WORK/deploy/installer/proxmox.sh"
    install_in_container
  else
    # shellcheck source=deploy/installer/host.sh
    source "$WORK/deploy/installer/host.sh"
    install_on_host
  fi
}

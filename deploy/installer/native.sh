# shellcheck shell=bash
# Native mode: a systemd service, with the Node.js that its release brings.

readonly UNIT=$ROOT/etc/systemd/system/propylon.service

prepare_machine() {
  local program
  for program in systemctl setpriv useradd; do
    command -v "$program" >/dev/null || fail "Native mode needs $program."
  done
  getent passwd propylon >/dev/null ||
    useradd --system --user-group --no-create-home --home-dir /var/cache/propylon --shell /usr/sbin/nologin propylon
  # The gateway serves without either, so neither stops an install. `propylon check` then says what is missing.
  install_packages || say "Going on without them. Install them yourself, and then restart Propylon." >&2
  allow_bubblewrap || say "AppArmor did not take the profile for bubblewrap, so jobs will not run in sandboxes." >&2
}

# bubblewrap for sandboxes, and what Hermes is installed with, which Debian and Ubuntu leave out of Python.
install_packages() {
  local missing=()
  command -v bwrap >/dev/null || missing+=(bubblewrap)
  if command -v apt-get >/dev/null && ! python3 -I -c 'import ensurepip' 2>/dev/null; then missing+=(python3-venv); fi
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}…"
  if command -v apt-get >/dev/null; then
    # One source that is down fails the update, and the others may still have what we need.
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "${missing[@]}"
  elif command -v dnf >/dev/null; then
    dnf install --assumeyes "${missing[@]}"
  elif command -v zypper >/dev/null; then
    zypper --non-interactive install "${missing[@]}"
  else
    pacman --sync --needed --noconfirm "${missing[@]}"
  fi >/dev/null
}

# Ubuntu 24.04 restricts user namespaces and brings no profile for bubblewrap. Later ones do, and theirs is left alone.
allow_bubblewrap() {
  grep -qsx 1 "$ROOT/proc/sys/kernel/apparmor_restrict_unprivileged_userns" || return 0
  if grep -qsE '^[^#]*/usr/bin/bwrap' "$ROOT"/etc/apparmor.d/*; then return 0; fi
  say "Letting bubblewrap use user namespaces, for every user of this machine, in $ROOT/etc/apparmor.d/bwrap."
  load_apparmor_profile bwrap.apparmor bwrap
}

fetch_program() {
  fetch "propylon-$VERSION-linux-$ARCH.tar.gz"
  tar -xzf "$WORK/propylon-$VERSION-linux-$ARCH.tar.gz" -C "$RELEASE" --no-same-owner
}

# In an LXC the tunnel is on another machine.
listen_host() { say "${PROPYLON_LISTEN_HOST:-}"; }
data_dir() { say "$DATA"; }

start_service() {
  install -D -m 0644 "$RELEASE/deploy/systemd/propylon.service" "$UNIT" &&
    systemctl daemon-reload &&
    systemctl enable --quiet propylon &&
    systemctl restart propylon
}

stop_service() { systemctl stop propylon; }

remove_service() {
  systemctl disable --quiet --now propylon
  rm -f "$UNIT"
  systemctl daemon-reload
}

show_logs() { journalctl --unit propylon --lines 30 --no-pager >&2 || true; }

origin() {
  case ${LISTEN%:*} in
    0.0.0.0 | "[::]") say "http://$(hostname -I | awk '{ print $1 }'):${LISTEN##*:}" ;;
    *) say "http://$LISTEN" ;;
  esac
}

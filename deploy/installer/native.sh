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

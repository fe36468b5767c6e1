# shellcheck shell=bash
# Proxmox mode: a Debian LXC, found again by its tag, in which install.sh runs in native mode.

# In memory, so that the env file never reaches the container's disk or a snapshot of it.
readonly INSIDE=/dev/shm/propylon-install

install_in_container() {
  command -v pct >/dev/null || fail "Proxmox mode runs on a Proxmox VE host, and this machine has no pct."
  fetch "propylon-$VERSION-linux-$ARCH.tar.gz"
  CTID=${OPTION[ctid]:-$(our_containers)}
  [[ $CTID != *$'\n'* ]] || fail "Several containers are tagged propylon. Choose one with --ctid." 2

  if [[ -n $CTID ]] && pct config "$CTID" >/dev/null 2>&1; then
    is_ours "$CTID" || fail "Container $CTID is not tagged propylon, so it was left alone." 2
    say "Upgrading container $CTID."
    undo_with clear_inside
  else
    create_container
  fi
  [[ $(pct status "$CTID") == *running ]] || pct start "$CTID"
  install_packages

  # From here a failure leaves the container standing, with the settings that were typed in, for the next try.
  undo_with clear_inside
  run_installer_inside
  clear_inside
  undo_with
}

is_ours() { pct config "$1" | grep -E '^tags:(.*;| *)propylon(;|$)' >/dev/null; }

our_containers() {
  local id
  for id in $(pct list | awk 'NR > 1 { print $1 }'); do
    if is_ours "$id"; then say "$id"; fi
  done
}

create_container() {
  ask ctid "Container id" "$(pvesh get /cluster/nextid)"
  ask storage "Storage for its disk" "$(pvesm status --content rootdir | awk '$3 == "active" && !found++ { print $1 }')"
  ask bridge "Network bridge" vmbr0
  ask ip "Address: dhcp, or one such as 192.168.1.20/24" dhcp
  CTID=${OPTION[ctid]}
  [[ $CTID =~ ^[1-9][0-9]{2,8}$ ]] || fail "A container id is a number from 100 up." 2
  local network="name=eth0,bridge=${OPTION[bridge]},ip=${OPTION[ip]}" template
  if [[ ${OPTION[ip]} != dhcp ]]; then
    ask gateway "Its gateway" ""
    [[ ${OPTION[ip]} =~ ^[0-9.]+/[0-9]+$ && ${OPTION[gateway]} =~ ^[0-9.]+$ ]] ||
      fail "A static address needs --ip ADDRESS/BITS and --gateway ADDRESS." 2
    network+=",gw=${OPTION[gateway]}"
  fi

  pveam update >/dev/null
  # These two have a Python that Hermes runs on.
  template=$(pveam available --section system | grep -oE "debian-1[23]-standard_[^ ]+_$ARCH\.tar\.[a-z]+" | sort -V | tail -n 1) ||
    fail "Proxmox offers no Debian 12 or 13 template for $ARCH."
  [[ $(pveam list local) == *"$template"* ]] || pveam download local "$template"

  say "Creating container $CTID."
  # Without nesting, systemd cannot set up the unit's hardening, nor bubblewrap a job's sandbox.
  pct create "$CTID" "local:vztmpl/$template" --hostname propylon --tags propylon --unprivileged 1 --features nesting=1 \
    --cores 2 --memory 2048 --rootfs "${OPTION[storage]}:8" --net0 "$network" --onboot 1
  undo_with destroy_container
}

destroy_container() {
  pct stop "$CTID"
  pct destroy "$CTID" && say "The new container $CTID was removed again." >&2
}

install_packages() {
  local deadline=$((SECONDS + 60))
  until [[ -n $(pct exec "$CTID" -- hostname -I) ]]; do
    ((SECONDS < deadline)) || fail "Container $CTID got no address in a minute. Look at its bridge and your DHCP server."
    sleep 1
  done
  pct exec "$CTID" -- apt-get -qq update
  pct exec "$CTID" -- env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    bubblewrap ca-certificates curl python3-venv >/dev/null
}

# The container gets the files that were checked here, and needs no way to where releases come from.
run_installer_inside() {
  local mirror=$INSIDE/download/v$VERSION arguments=(--version "$VERSION") name
  clear_inside
  pct exec "$CTID" -- mkdir -m 0700 "$INSIDE"
  pct exec "$CTID" -- mkdir -p "$mirror"
  for name in SHA256SUMS install.sh "propylon-$VERSION"-{installer,"linux-$ARCH"}.tar.gz; do
    pct push "$CTID" "$WORK/$name" "$mirror/$name"
  done
  if [[ -n ${OPTION[env-file]:-} ]]; then
    pct push "$CTID" "${OPTION[env-file]}" "$INSIDE/given.env" --perms 0600
    arguments+=(--env-file "$INSIDE/given.env")
  fi
  for name in non-interactive skip-preflight; do
    if [[ -n ${OPTION[$name]:-} ]]; then arguments+=("--$name"); fi
  done
  for name in port agent-port; do
    if [[ -n ${OPTION[$name]:-} ]]; then arguments+=("--$name" "${OPTION[$name]}"); fi
  done
  at_terminal pct exec "$CTID" -- env "PROPYLON_RELEASES_URL=file://$INSIDE" PROPYLON_LISTEN_HOST=0.0.0.0 \
    bash "$mirror/install.sh" native "${arguments[@]}"
}

clear_inside() { pct exec "$CTID" -- rm -rf "$INSIDE"; }

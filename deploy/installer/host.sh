# shellcheck shell=bash
# Installs, upgrades and rolls back on this machine. What differs between native and docker is in the file of that name.

# shellcheck source=deploy/host/layout.sh
source "$WORK/deploy/host/layout.sh"

readonly PATIENCE_SECONDS=90

install_on_host() {
  claim_machine
  load_mode "$WORK"
  # shellcheck source=deploy/installer/native.sh
  source "$WORK/deploy/installer/$MODE.sh"
  prepare_machine
  RELEASE=$OPT/releases/$VERSION
  PREVIOUS=$(readlink -e "$OPT/current") || PREVIOUS=""
  unpack_release
  make_folders

  cp -a "$ETC" "$WORK/settings-before"
  undo_with put_settings_back
  configure
  preflight

  if [[ -n $PREVIOUS ]]; then
    undo_with roll_back
    stop_service
    back_up
  else
    undo_with take_away
  fi
  switch_to "$RELEASE" || { show_logs && fail "Propylon $VERSION did not become ready."; }
  undo_with

  find "$OPT/releases" -mindepth 1 -maxdepth 1 ! -samefile "$RELEASE" ! -samefile "${PREVIOUS:-$RELEASE}" -exec rm -rf {} +
  say "Propylon $VERSION is running. Its settings are in $ETC; after a change, run: propylon reload"
  say "Its tokens are in $ETC/.env. No tunnel, DNS record or firewall rule was touched."
  say "Tunnel origin: $(origin)"
}

claim_machine() {
  mkdir -p "$OPT/releases"
  exec 9>"$OPT/install.lock"
  flock --nonblock 9 || fail "Another install.sh is running."
  if [[ -e $OPT/current && $(<"$OPT/mode") != "$MODE" ]]; then
    fail "Propylon is installed here in $(<"$OPT/mode") mode. Run install.sh $(<"$OPT/mode") to upgrade it."
  fi
  say "$MODE" >"$OPT/mode"
}

unpack_release() {
  [[ $RELEASE != "$PREVIOUS" ]] || return 0
  say "Fetching Propylon $VERSION…"
  rm -rf "$RELEASE"
  mkdir "$RELEASE"
  cp -a "$WORK/deploy" "$RELEASE/"
  fetch_program
}

# load_apparmor_profile FILE NAME: loads it now, and keeps it for the next boot only if it did load.
load_apparmor_profile() {
  apparmor_parser --replace --skip-cache "$WORK/deploy/sandbox/$1" &&
    install -D -m 0644 "$WORK/deploy/sandbox/$1" "$ROOT/etc/apparmor.d/$2"
}

make_folders() {
  install -d -m 0700 "$ETC" "$BACKUPS"
  install -d -m 0700 -o "$(service_uid)" -g "$(service_gid)" "$DATA" "$CACHE"
}

configure() {
  local options=("--data-dir=$(data_dir)" "--host=$(listen_host)" "--port=${OPTION[port]:-}" "--agent-port=${OPTION[agent-port]:-}")
  if is_interactive; then options+=(--ask); fi
  lend_settings
  if [[ -n ${OPTION[env-file]:-} ]]; then
    install -m 0600 -o "$(service_uid)" "${OPTION[env-file]}" "$COPY/given.env"
  fi
  at_terminal run_script deploy/host/configure.mjs "${options[@]}"
  take_settings_back
}

preflight() {
  local status=0
  say "Checking the settings…"
  run_propylon check || status=$?
  ((status)) || return 0
  # Nothing can start on settings that do not load. A service that is down today is the operator's call.
  if ((status != 2)) && confirm skip-preflight "The check failed. Go on all the same?"; then return 0; fi
  fail "The check failed, so nothing was started or stopped. Mend what it names; the settings are in $ETC." "$status"
}

back_up() {
  local file
  file=$BACKUPS/${PREVIOUS##*/}-$(date -u +%Y%m%dT%H%M%SZ).backup
  say "Backing up to $file…"
  if ! (umask 077 && RELEASE=$PREVIOUS run_propylon backup - >"$file"); then
    rm -f "$file"
    fail "The data could not be backed up, so it was not upgraded."
  fi
  BACKUP=$file
}

# Makes a release the current one and starts it. Succeeds once it is ready.
switch_to() {
  RELEASE=$1
  ln -sfn "releases/${RELEASE##*/}" "$OPT/next" && mv -T "$OPT/next" "$OPT/current" || return
  mkdir -p "${COMMAND%/*}" && ln -sfn "$OPT/current/deploy/host/propylon" "$COMMAND" || return
  start_service || return
  local deadline=$((SECONDS + PATIENCE_SECONDS))
  while ((SECONDS < deadline)) && is_running; do
    LISTEN=$(run_beside_service deploy/host/ready.mjs 2>/dev/null) && is_running && return
    sleep 1
  done
  return 1
}

# A first install keeps what was typed in, for the next try.
put_settings_back() {
  if [[ -n $PREVIOUS ]]; then cp -a "$WORK/settings-before/." "$ETC/"; fi
  stage_settings
}

take_away() {
  remove_service
  rm -f "$OPT/current" "$COMMAND"
  say "The service was taken away again. The settings are kept in $ETC." >&2
}

# The failed release may have sent writes, and only its own data knows. So that data stays if the old release can run
# on it. If not, the backup is restored, which freezes writes until someone has looked.
roll_back() {
  say "Rolling back to ${PREVIOUS##*/}…" >&2
  stop_service
  put_settings_back
  if switch_to "$PREVIOUS"; then
    say "Propylon ${PREVIOUS##*/} is running again, and no data was lost." >&2
  elif [[ -n ${BACKUP:-} ]] && stop_service && restore_backup >&2 && switch_to "$PREVIOUS"; then
    say "Propylon ${PREVIOUS##*/} is running again, on the data from before the upgrade. Writes wait for: propylon unfreeze" >&2
  else
    show_logs
    say "The rollback failed too, and Propylon is not running.${BACKUP:+ Its data from before the upgrade is in $BACKUP.}" >&2
  fi
}

restore_backup() {
  local status=0
  # The service runs with its cache as its working folder.
  install -m 0600 -o "$(service_uid)" "$BACKUP" "$CACHE/rollback.backup" && run_propylon restore rollback.backup || status=$?
  rm -f "$CACHE/rollback.backup"
  return "$status"
}

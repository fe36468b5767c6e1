# shellcheck shell=bash disable=SC2034
# Where an installed Propylon keeps things, and how root runs it as its own user. RELEASE is the release to run.

# A folder that stands for /, so that tests leave the machine alone.
readonly ROOT=${PROPYLON_ROOT:-}
readonly OPT=$ROOT/opt/propylon
readonly ETC=$ROOT/etc/propylon
readonly COPY=$OPT/copy-of-etc
readonly DATA=$ROOT/var/lib/propylon
readonly CACHE=$ROOT/var/cache/propylon
readonly BACKUPS=$ROOT/var/backups/propylon
readonly COMMAND=$ROOT/usr/local/bin/propylon

# Defines service_uid, service_gid, run_script, run_beside_service and is_running, from the release in $1.
load_mode() {
  # shellcheck source=deploy/host/native.sh
  source "$1/deploy/host/$(<"$OPT/mode").sh"
}

run_propylon() { run_script dist/cli/main.js "$@"; }

# The settings are root's alone. The service reads a copy, which it cannot change. Errors name the copy, where an edit
# would be lost, so it is read-only for root's editor too.
stage_settings() {
  local file
  install -d -m 0750 -o root -g "$(service_gid)" "$COPY"
  for file in "$COPY"/* "$COPY"/.[!.]*; do
    [[ -f $ETC/${file##*/} ]] || rm -rf "$file"
  done
  for file in "$ETC"/* "$ETC"/.env; do
    [[ -f $file ]] || continue
    install -m 0440 -o root -g "$(service_gid)" "$file" "$COPY/.next-$$"
    mv -T "$COPY/.next-$$" "$COPY/${file##*/}"
  done
}

# For a guided set-up, which writes settings: the copy is the service user's until `take_settings_back`.
lend_settings() {
  stage_settings
  chmod -R u+w "$COPY"
  chown -hR "$(service_uid)" "$COPY"
}

take_settings_back() {
  local name
  chown root "$COPY"
  for name in propylon.yaml .env; do
    # Root must not follow a link that another user made.
    if [[ -f $COPY/$name && ! -L $COPY/$name ]]; then install -m 0600 "$COPY/$name" "$ETC/$name"; fi
  done
  stage_settings
}

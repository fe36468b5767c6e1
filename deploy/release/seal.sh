#!/usr/bin/env bash
# seal.sh VERSION OUT [RELEASES_URL] [IMAGE]: adds the installer to the archives in OUT, and checksums them all.
set -euo pipefail

version=${1:?Name the version.}
out=$(readlink -f "${2:?Name the folder of the release.}")
cd "$(dirname "$0")/../.."

sed "s|^readonly PUBLISHED_AT=.*|readonly PUBLISHED_AT=\"${3:-}\"|" install.sh >"$out/install.sh"
tar --owner 0 --group 0 --numeric-owner --mode go=rX -czf "$out/propylon-$version-installer.tar.gz" deploy -C "$out" install.sh
echo "$version" >"$out/VERSION"
if [[ -n ${4:-} ]]; then echo "$4" >"$out/IMAGE"; fi

cd "$out"
rm -f SHA256SUMS
sums=$(sha256sum -- *)
echo "$sums" >SHA256SUMS

#!/usr/bin/env bash
# archive.sh BUNDLE OUT: packs a folder that bundle.sh filled as this machine's native release, in OUT.
set -euo pipefail

version=$(node -p 'require(process.argv[1]).version' "$(readlink -f "${1:?Name the bundle.}")/package.json")
arch=$(node -p 'process.arch.replace("x64", "amd64")')
mkdir -p "${2:?Name the folder for the release.}"
tar -C "$1" --owner 0 --group 0 --numeric-owner -cf - . | gzip --fast >"$2/propylon-$version-linux-$arch.tar.gz"

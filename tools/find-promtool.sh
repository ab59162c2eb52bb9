#!/bin/sh
# Usage: find-promtool.sh DIR
# Links DIR/promtool to the one on PATH, or else extracts that file from Debian's package.
# Before Debian 13 the package is Prometheus itself, and installing it would start a service.
set -eu

mkdir -p "$1"
dir=$(cd "$1" && pwd)
[ ! -x "$dir/promtool" ] || exit 0
if promtool=$(command -v promtool); then
    ln -sf "$promtool" "$dir/promtool"
    exit 0
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
trap 'exit 130' HUP INT TERM
cd "$state"
chmod 755 . # under root, apt downloads as a user of its own
mkdir -p lists/partial

download() {
    apt-get -qq "$@" download promtool || apt-get -qq "$@" download prometheus
}

# The machine's package lists may be stale or missing, and only root can update them.
download_with_new_lists() {
    set -- -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state"
    apt-get -qq "$@" update || true
    download "$@"
}

echo "Fetching promtool into $dir"
if ! { download || download_with_new_lists; } >log 2>&1; then
    tail -n 5 log >&2
    echo "There is no promtool, and apt could not fetch it; put it on PATH." >&2
    exit 2
fi
dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
mv usr/bin/promtool "$dir/promtool"

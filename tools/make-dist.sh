#!/bin/sh
# Usage: make-dist.sh DIR/NAME.tar.gz
# Packs the working copies of the tracked files under NAME/. The archive is reproducible.
set -eu

list_files() {
    if [ -e .git ]; then
        git ls-files -z
    else # an unpacked tarball
        find . \( -path ./build -o -name node_modules -o -name __pycache__ \) -prune -o \
            ! -type d -printf '%P\0' | LC_ALL=C sort -z
    fi
}

if [ -n "${SOURCE_DATE_EPOCH-}" ]; then
    time=$SOURCE_DATE_EPOCH
elif [ -e .git ]; then
    time=$(git log -1 --format=%ct)
else
    time=$(date -r Makefile +%s)
fi

mkdir -p "$(dirname "$1")"
trap 'rm -f "$1.list" "$1.new"' EXIT
list_files >"$1.list"
tar --create --file "$1.new" --use-compress-program 'gzip -n' --format=gnu \
    --transform "s|^|$(basename "$1" .tar.gz)/|S" --mtime "@$time" \
    --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --null --files-from "$1.list"
mv "$1.new" "$1"
echo "Wrote $1"

#!/bin/sh
# Usage: build-release.sh COMMIT DIRECTORY
# Builds the programs of an earlier commit in DIRECTORY/build, unless they are there already.
# It builds nothing where git does not have the commit, as in a shallow clone or an archive.
set -eu
commit=$1
directory=$2

[ ! -e "$directory/built" ] || exit 0
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "The commit $commit is not in this checkout; 'git fetch --unshallow' may bring it." >&2
    exit 0
fi
mkdir -p "$directory"
git archive "$commit" | tar -x -C "$directory"
echo "Building the release $commit."
env -u MAKEFLAGS -u MAKELEVEL -u CI make -C "$directory" CFLAGS=-O0 >/dev/null
touch "$directory/built"

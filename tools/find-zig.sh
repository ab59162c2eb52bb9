#!/bin/sh
# Usage: find-zig.sh DIR
# Links DIR/zig to the zig on PATH, or else installs conda-forge's under DIR with micromamba.
# It fails if neither is possible.
set -eu

mkdir -p "$1"
dir=$(cd "$1" && pwd)
[ ! -x "$dir/zig" ] || exit 0

if ! zig=$(command -v zig); then
    if ! command -v micromamba >/dev/null; then
        echo "There is no zig, and no micromamba to install it with; put either on PATH." >&2
        exit 2
    fi
    echo "Installing zig from conda-forge into $dir/conda"
    if ! micromamba create --yes --quiet --prefix "$dir/conda" --channel conda-forge zig=0.15; then
        echo "There is no zig, and micromamba could not install it; put zig on PATH." >&2
        exit 2
    fi
    zig=$dir/conda/bin/zig
fi
ln -sf "$zig" "$dir/zig"

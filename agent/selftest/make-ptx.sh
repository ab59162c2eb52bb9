#!/bin/sh
# Compiles each NAME.cl in this directory to NAME.ptx, which is committed so that building the agent
# needs no clang. The version and target are old on purpose: a driver refuses PTX that is newer than
# itself, and compiles older PTX for whatever card it has.
set -eu

cd "$(dirname "$0")"
for source in *.cl; do
    ptx=$("${CLANG:-clang-14}" -x cl -cl-std=CL1.2 -cl-no-stdinc -include ptx_builtins.h \
        -target nvptx64-nvidia-cuda -march=sm_50 -Xclang -target-feature -Xclang +ptx40 \
        -O2 -fno-unroll-loops -Wall -Werror -S -o - "$source")
    digest=$(cat "$source" ptx_builtins.h | sha256sum | cut -d ' ' -f 1)
    {
        echo "// Written by make-ptx.sh from $source and ptx_builtins.h, whose SHA-256 together is"
        echo "// $digest"
        printf '%s\n' "$ptx" | expand | sed -e 's| *//.*||' -e '/^$/d' -e 's/^\.visible/\n&/'
    } >"${source%.cl}.ptx"
done

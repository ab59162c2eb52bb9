#!/bin/sh
# Usage: embed.sh TABLE FILE...
# Prints C source that defines TABLE, an array with one struct embedded_file for each FILE.
set -eu

table=$1
shift

echo '#include "common/util/embedded.h"'
index=0
for file in "$@"; do
    echo "static const unsigned char data_${index}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    index=$((index + 1))
done

echo "const struct embedded_file ${table}[] = {"
index=0
for file in "$@"; do
    echo "{\"${file##*/}\", (const char *)data_$index, sizeof(data_$index) - 1},"
    index=$((index + 1))
done
echo '{0}};'

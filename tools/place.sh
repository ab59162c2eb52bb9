#!/bin/sh
# Usage: PREFIX=... DESTDIR=... place.sh install|uninstall FROM=TO...
# Copies files to their places under the prefix, or removes them from there.
set -eu
umask 022

case $PREFIX in
*[\"\\\$%\&\<\|]*)
    echo "PREFIX cannot hold any of \" \\ \$ % & < |, which the services' files would misread." >&2
    exit 2
    ;;
/*) ;;
*)
    echo "PREFIX must be an absolute path, such as \$HOME/.local; '$PREFIX' is not." >&2
    exit 2
    ;;
esac

# Installs by renaming, so that a running program keeps its old file and a new one never sees a
# partial file.
install_file() {
    mkdir -p "$(dirname "$2")"
    case $1 in
    *.service | *.plist) sed "s|@PREFIX@|${PREFIX%/}|" "$1" ;;
    *) cat "$1" ;;
    esac >"$2.new"
    case $1 in
    *.so) ;;
    *) [ ! -x "$1" ] || chmod 755 "$2.new" ;;
    esac
    mv -f "$2.new" "$2"
}

# Also removes the directories that belong only to ci-farm, once they are empty.
uninstall_file() {
    rm -f "$root/$1"
    dir=$(dirname "$1")
    while [ "${dir#*/ci-farm}" != "$dir" ] && rmdir "$root/$dir" 2>/dev/null; do
        dir=$(dirname "$dir")
    done
}

root=$DESTDIR${PREFIX%/}
action=$1
shift
for pair in "$@"; do
    case $action in
    install) install_file "${pair%%=*}" "$root/${pair#*=}" ;;
    uninstall) uninstall_file "${pair#*=}" ;;
    esac
done

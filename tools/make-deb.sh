#!/bin/sh
# Usage: make-deb.sh TARBALL VERSION DIR JOBS
# Builds the Debian packages from a fresh copy of the source, with Debian's hardening flags.
set -eu
umask 022

work=$3/work
source=$work/ci-farm-$2
rm -rf "$work" "$3"/*.deb "$3/symbols"
mkdir -p "$work" "$3/symbols"
tar --extract --file "$1" --directory "$work"
cp -R "$source/deploy/debian" "$source/debian"
cat >"$source/debian/changelog" <<END
ci-farm ($2) unstable; urgency=medium

  * Built from the source of version $2.

 -- $(sed -n 's/^Maintainer: //p' "$source/debian/control")  $(date -R -u -r "$source/Makefile")
END

# Clear the calling make's variables, which must not affect this build.
if ! (cd "$source" && env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u BUILD -u CFLAGS -u CI \
    dpkg-buildpackage --build=binary --no-sign --no-pre-clean --jobs="$4") >"$3/build.log" 2>&1; then
    tail -n 40 "$3/build.log" >&2
    echo "The packages did not build; the whole log is $3/build.log." >&2
    exit 1
fi
find "$work" -maxdepth 1 -name '*-dbgsym_*' -exec mv {} "$3/symbols" \;
mv "$work"/*.deb "$3"
rm -rf "$work"
for package in "$3"/*.deb; do
    echo "Wrote $package"
done

#!/bin/sh
# Usage: find-nginx.sh DIR
# Links DIR/nginx to the installed nginx, or else to one that it downloads with apt and unpacks
# under DIR. The package is not installed, because that would start a web server.
set -eu

mkdir -p "$1"
cd "$1"
[ ! -x nginx ] || exit 0

if ! nginx=$(PATH=$PATH:/usr/sbin command -v nginx); then
    nginx=$PWD/unpacked/usr/sbin/nginx
    for package in nginx nginx-light; do # up to Ubuntu 22.04, the program is in the second
        [ ! -x "$nginx" ] || break
        if ! apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"; then
            echo "Cannot download $package; run 'apt-get update', or put nginx on PATH." >&2
            exit 2
        fi
        dpkg-deb --extract "$package"_*.deb unpacked
    done
fi
ln -sf "$nginx" nginx

"""Installs from the source tarball, with `make install` and as packages, then removes the source.

Nothing here needs root, or writes outside the build directory and pytest's temporary directory.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from commands import make, run
from lab import BUILD, ROOT

SERVER_HEADERS = ("sqlite3.h", "microhttpd.h", "zstd.h", "gnutls/gnutls.h")
PKG_CONFIG_WITHOUT_SERVER = """#!/bin/sh
case " $* " in *" sqlite3 "* | *" libmicrohttpd "* | *" gnutls "* | *" libzstd "*) exit 1 ;; esac
exec pkg-config "$@"
"""


@dataclass
class Installed:
    without_server: Path  # a prefix that was built while the server's libraries were hidden
    make_error: str  # what a plain `make` printed while they were hidden
    moved: Path  # a prefix that was installed as "/opt/ci farm" under a DESTDIR, and then moved
    packages: dict  # each package's file, by package name
    unpacked: Path  # where all the packages are unpacked


def hide_server_libraries(root):
    """Returns the variables under which make can neither find nor include them."""
    for header in SERVER_HEADERS:
        (root / header).parent.mkdir(parents=True, exist_ok=True)
        (root / header).write_text("#error only the server may include this\n")
    (root / "pkg-config").write_text(PKG_CONFIG_WITHOUT_SERVER)
    (root / "pkg-config").chmod(0o755)
    return f"CPPFLAGS=-I{root}", f"PKG_CONFIG={root}/pkg-config"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    work = BUILD / "check-install"  # a fixed path, so that a compiler cache works
    shutil.rmtree(work, ignore_errors=True)
    make(ROOT, "dist", f"BUILD={work}")
    run("tar", "--extract", "--file", *work.glob("dist/*.tar.gz"), "--directory", work)
    (source,) = work.glob("ci-farm-*")

    hidden = hide_server_libraries(work / "hidden")
    make_error = make(source, *hidden, status=2)
    quick = "CFLAGS=-O0"  # the packages are the optimised build
    make(source, "install", "PARTS=agent cli", f"PREFIX={root}/without-server", quick, *hidden)
    make(source, "install", "PREFIX=/opt/ci farm", f"DESTDIR={root}/staged", quick)
    os.rename(root / "staged/opt/ci farm", root / "moved here")

    make(source, "deb")
    packages = {path.name.partition("_")[0]: Path(shutil.move(path, root))
                for path in list(source.glob("build/deb/*.deb"))}
    for package in packages.values():
        run("dpkg-deb", "--extract", package, root / "unpacked")
    shutil.rmtree(work)
    return Installed(root / "without-server", make_error, root / "moved here", packages,
                     root / "unpacked")

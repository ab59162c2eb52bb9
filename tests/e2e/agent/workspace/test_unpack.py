"""`ci-workspace unpack` on bundles that try to leave their directory."""

import copy
import io
import json
import stat
import subprocess
import tarfile

import pytest

REFUSED = 15
ASSIGNMENT = {"attempt_id": 1, "token": "0" * 64, "project": "lib", "suite": "unit",
              "device_key": "host", "timeout_ms": 1000}


def entry(name, kind=tarfile.REGTYPE, target="", mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, target, mode
    info.size = 3 if kind == tarfile.REGTYPE else 0
    return info


def link(name, target):
    return entry(name, tarfile.SYMTYPE, target)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, target, mode=0o777)


def directory(name, mode=0o755):
    return entry(name, tarfile.DIRTYPE, mode=mode)


def describe(outside):
    return {path: (path.lstat().st_mode, path.lstat().st_nlink, path.lstat().st_mtime_ns,
                   path.is_file() and path.read_text()) for path in [outside, *outside.rglob("*")]}


@pytest.fixture
def unpack(build, tmp_path):
    """Unpacks a source and inputs in "inside", and checks that "outside" is as it was."""
    def run(*bundles):
        for name in ("spool", "inside", "outside"):
            (tmp_path / name).mkdir(mode=0o700)
        (tmp_path / "outside/kept").write_text("kept")
        (tmp_path / "spool/assignment.json").write_text(json.dumps(ASSIGNMENT))
        before = describe(tmp_path / "outside")
        for name, entries in zip(("source", "input-0", "input-1"), bundles):
            with tarfile.open(tmp_path / "spool" / name, "w") as bundle:
                for info in map(copy.copy, entries):
                    info.name = info.name.replace("@", str(tmp_path))
                    info.linkname = info.linkname.replace("@", str(tmp_path))
                    bundle.addfile(info, io.BytesIO(b"new"))
        done = subprocess.run([build / "libexec/ci-farm/ci-workspace", "unpack", "../spool"],
                              cwd=tmp_path / "inside", capture_output=True, text=True)
        assert describe(tmp_path / "outside") == before and done.stderr == ""
        return done
    return run


@pytest.mark.parametrize("bundles", [
    [[entry("@/outside/new")]],
    [[entry("../outside/new")]],
    [[directory("a"), entry("a/../../outside/kept")]],
    [[link("a", "../outside"), entry("a/new")]],
    [[link("a", "@/outside")], [entry("a/kept")]],
    [[link("a", "b"), link("b", "../outside")], [], [directory("a/new")]],
    [[hard_link("a", "@/outside/kept"), entry("a")]],
    [[hard_link("a", "../outside/kept")]],
    [[link("a", "../outside")], [hard_link("b", "a/kept")]],
    [[link("a", "../outside/kept"), hard_link("b", "a")]],
], ids=["absolute", "up", "down-and-up", "link", "earlier-link", "two-links", "hard-absolute",
        "hard-up", "hard-through-link", "hard-to-link"])
def test_an_entry_that_leads_out_is_refused(unpack, bundles):
    done = unpack(*bundles)
    assert done.returncode == REFUSED and done.stdout.startswith("cannot unpack the ")


def test_a_link_is_replaced_and_never_followed(unpack, tmp_path):
    links = [link("file", "../outside/kept"), link("dir", "../outside"),
             directory("late", 0o777), link("late", "../outside")]
    assert unpack(links, [entry("file"), directory("dir/", 0o777), entry("dir/kept")]
                  ).returncode == 0
    assert [(tmp_path / "inside" / name).read_text() for name in ("file", "dir/kept")] == [
        "new", "new"]


def test_devices_and_set_id_bits_are_left_out(unpack, tmp_path):
    source = [entry("device", tarfile.CHRTYPE), entry("disk", tarfile.BLKTYPE),
              entry("pipe", tarfile.FIFOTYPE), entry("program", mode=0o6755),
              hard_link("same", "program"), directory("locked", 0o3555)]
    assert unpack(source, [directory("locked", 0o555), entry("locked/more")]).returncode == 0
    modes = {path.name: stat.S_IMODE(path.stat().st_mode)
             for path in (tmp_path / "inside").rglob("*")}
    assert modes == {"program": 0o755, "same": 0o755, "locked": 0o555, "more": 0o644}

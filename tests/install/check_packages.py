"""Checks the Debian packages with Debian's and systemd's tools, without installing them."""

import pytest

from commands import run

SERVICES = ("server", "agent")


def test_lintian_reports_nothing_except_the_licence(installed):
    assert set(installed.packages) == {"ci-farm", "ci-farm-server", "ci-farm-agent"}
    run("lintian", "--allow-root", "--fail-on", "error,warning", "--suppress-tags",
        "copyright-without-copyright-notice", *installed.packages.values())


@pytest.mark.parametrize("name", ["ci-farm", "ci-farm-agent"])
def test_only_the_server_depends_on_its_libraries(installed, name):
    depends = run("dpkg-deb", "--field", installed.packages[name], "Depends")
    assert "libcurl" in depends
    assert not any(word in depends for word in ("sqlite", "microhttpd", "gnutls", "ci-farm"))


@pytest.mark.parametrize("part", SERVICES)
def test_systemd_accepts_the_unit(installed, tmp_path, part):
    (unit,) = installed.unpacked.rglob(f"ci-{part}.service")
    copy = tmp_path / unit.name
    copy.write_text(unit.read_text().replace('"/usr/bin/', f'"{installed.unpacked}/usr/bin/'))
    output = run("systemd-analyze", "verify", "--man=no", copy)
    assert unit.name not in output  # an unknown option only prints a warning


@pytest.mark.parametrize("part", SERVICES)
def test_the_user_and_the_settings_are_there_before_the_service_starts(installed, tmp_path, part):
    package = installed.packages[f"ci-farm-{part}"]
    assert run("dpkg-deb", "--info", package, "conffiles") == f"/etc/ci-farm/{part}.yml\n"
    script = run("dpkg-deb", "--info", package, "postinst")
    assert script.index(f"ci-{part}.conf") < script.index("deb-systemd-invoke")

    (tmp_path / "etc").mkdir()
    users = (installed.unpacked / f"usr/lib/sysusers.d/ci-{part}.conf").read_text()
    output = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", "-", input=users)
    assert f"Creating user 'ci-{part}'" in output

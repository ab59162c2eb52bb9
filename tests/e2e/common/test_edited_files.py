"""Token files, job files and settings files are read as editors save them."""

import json

import pytest

from lab import wait_for

SAVED_AS = {
    "bom": lambda text: f"{text}\r\n".encode("utf-8-sig"),
    "padded": lambda text: f"\r\n\n \t{text}  \r\n\r\n".encode(),
    "no_newline": lambda text: text.encode(),
    "utf16_le": lambda text: f"\ufeff\r\n{text}\r\n".encode("utf-16-le"),
    "utf16_be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}
LOGGED_OUT = {"CI_FARM_URL": None, "CI_FARM_TOKEN": None}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_program_reads_a_token(lab, form):
    server = lab.start_server()
    server.stop()
    saved = {}
    for path in (server.data / "admin.token", server.data / "enroll.token"):
        saved[path.stem] = SAVED_AS[form](path.read_text().strip())
        path.write_bytes(saved[path.stem])
    lab.resume_server()
    lab.start_agent()
    lab.cli("login", lab.url, stdin=saved["admin"], text=False, env=LOGGED_OUT)
    assert "agent" in lab.cli("devices", env=LOGGED_OUT).stdout
    lab.call("ci-agent", "join", lab.url, "--into", "joined", stdin=saved["enroll"], text=False)


@pytest.mark.plain_only
def test_login_does_not_wait_for_the_end_of_its_input(lab):
    lab.start_server()
    child = lab.spawn("ci-farm", "login", lab.url, env=LOGGED_OUT)
    child.stdin.write(f"\n{lab.token}\n".encode())
    child.stdin.flush()
    wait_for(lambda: child.poll() is not None, "the login")
    assert child.returncode == 0


def test_a_token_file_that_is_not_text_is_named(lab):
    (lab.project / "token").write_bytes("0123456789abcdef".encode("utf-16-le"))
    error = lab.call("ci-agent", "--server", "http://127.0.0.1:1", "--data", "data",
                     "--token-file", "token", status=2).stderr
    assert "token is not text; save the file as UTF-8" in error


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_lines_of_only_tabs_are_blank_lines(lab, encoding, newline):
    def check(*lines, status=0):
        (lab.project / "farm.yml").write_bytes(newline.join(lines).encode(encoding))
        return lab.cli("check", "--json", status=status)
    script = ["    run: |", "\t", "      cat <<END", "      \tindented", "  \t\t", "      END"]
    (suite,) = json.loads(check("\t", "suites:", "\t", "  unit:", *script, "\t").stdout)["suites"]
    assert suite["run"] == "\ncat <<END\n\tindented\n\nEND\n"
    assert "farm.yml:3: a tab indents" in check("suites:", "\t", "\tunit: x", status=2).stderr


def test_join_edits_settings_in_utf16_with_a_line_of_tabs(lab):
    lab.start_server()
    settings = lab.project / "agent.yml"
    settings.write_bytes("host_slots: 2\r\n\t\r\nserver: http://old\r\n".encode("utf-16"))
    lab.call("ci-agent", "join", lab.url, "--into", ".",
             stdin=(lab.server.data / "enroll.token").read_text())
    assert settings.read_text().startswith(f'host_slots: 2\n\t\nserver: "{lab.url}"\n')

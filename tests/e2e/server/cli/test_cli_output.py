"""The output of ci-farm run, on a terminal and through a pipe."""

import os
import pty
import re
import select
import termios

import pytest

from lab import TIMEOUT

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
ERASE = "\x1b[J"
RUN = ("run", "--where", "type=host", "--suite", "unit", "--report", "report.xml", "--", "sh", "-c")
REPORT = """<testsuite>
<testcase classname="math" name="adds"/>
<testcase classname="math" name="divides"><failure message="1 != 2"/></testcase>
<testcase classname="math" name="later"><skipped/></testcase>
</testsuite>"""


class Screen:
    """Runs ci-farm on a terminal of 80 columns."""

    def __init__(self, lab, *args, **env):
        self.fd, inner = pty.openpty()
        termios.tcsetwinsize(inner, (24, 80))
        self.child = lab.spawn("ci-farm", *args, env={"TERM": "xterm", **env},
                               stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)
        self.seen = b""

    def read(self):
        assert select.select([self.fd], [], [], TIMEOUT)[0], self.seen
        try:
            piece = os.read(self.fd, 65536)
        except OSError:  # a pty raises EIO when its other end is closed
            return False
        self.seen += piece
        return bool(piece)

    def await_text(self, text):
        while text.encode() not in self.seen:
            assert self.read(), self.seen

    def finish(self, status):
        while self.read():
            pass
        os.close(self.fd)
        assert self.child.wait(TIMEOUT) == status, self.seen
        return self.seen.decode().replace("\r\n", "\n")


def check_results(text):
    """Checks for the table, then the failures, then the verdict."""
    heading, row, *rest = text.splitlines()
    assert heading.split() == "JOB SUITE DEVICE HOST RESULT PASS FAIL SKIP TIME".split()
    assert row.split()[:2] == ["2", "unit"]
    assert row.split("agent")[1].split()[:4] == ["failed", "1", "1", "1"]
    assert rest[1].startswith("Job 2 (unit on #1 host: ")
    assert rest[2].endswith("although the exit status was 0.")
    assert rest[3:6] == ["", "other: Failed", "    1 != 2"]
    assert rest[6].startswith("    Test: ") and rest[6].endswith("divides")
    assert rest[7:] == ["", "For more, see 'ci-farm explain 1'.", "", "Run 1: failed"]


@pytest.mark.parametrize("no_color", ["", "1"], ids=["colour", "no-colour"])
def test_a_terminal_shows_progress_and_then_the_results(farm, no_color):
    (farm.project / "results").write_text(REPORT)
    gate = farm.gate()
    screen = Screen(farm, *RUN, f"{gate.script}; cp results report.xml", NO_COLOR=no_color)
    screen.await_text("running")
    screen.await_text("0 of 1 jobs done")
    gate.open()
    text = screen.finish(1)
    assert bool(COLOUR.search(text)) == (not no_color)
    results = COLOUR.sub("", text.rpartition(ERASE)[2])
    check_results(results)
    assert max(len(line) for line in results.splitlines()[:2]) <= 80


def test_a_dumb_terminal_gets_no_escape_codes(farm):
    assert "\x1b" not in Screen(farm, *RUN, "true", TERM="dumb").finish(1)


def test_a_pipe_gets_plain_lines(farm):
    (farm.project / "results").write_text(REPORT)
    gate = farm.gate()
    child = farm.spawn("ci-farm", *RUN, f"{gate.script}; cp results report.xml", text=True)
    assert child.stdout.readline() == "Run 1: project\n"
    assert any(line.endswith(", agent): running\n") for line in child.stdout)
    gate.open()
    check_results(child.stdout.read().lstrip("\n"))
    assert (child.wait(TIMEOUT), child.stderr.read()) == (1, "")


def test_a_test_cannot_send_control_codes_to_the_reader(farm):
    codes = "\x1b[2J\x1b]0;title\x07\u009b31m&#13;"
    (farm.project / "results").write_text(
        f'<testsuite><testcase name="name{codes}%s%n"><failure message="message{codes}"/>'
        '</testcase></testsuite>')
    (farm.project / "noise").write_text(f"log{codes}\r\n")
    for script, word in [("cp results report.xml", "%s%n"), ("cat noise; exit 1", "title")]:
        text = farm.cli(*RUN, script, status=1, text=False).stdout.decode()
        assert word in text
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_many_failures_are_truncated_and_an_unexplained_one_shows_its_log(farm):
    cases = "".join(f'<testcase name="t{i}"><failure message="m{i}"/></testcase>' for i in range(9))
    (farm.project / "results").write_text(f"<testsuite>{cases}</testsuite>")
    text = farm.cli(*RUN, "cp results report.xml", status=1).stdout
    assert "other, 9 tests: Failed\n    m0\n    Tests: t0, t1, t2 and 6 more\n" in text
    assert "Its log ends:" not in text

    text = farm.cli("show", farm.run_job("seq 100; exit 1")["run"]).stdout
    assert text.partition("Its log ends:")[2].split()[:8] == [str(n) for n in range(93, 101)]

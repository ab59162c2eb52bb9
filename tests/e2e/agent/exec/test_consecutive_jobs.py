"""Jobs that follow each other closely may share a supervisor or folders, and nothing else."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest

from agent_helpers import await_clean, parent_of, printed_pids
from lab import is_alive, wait_for
from processes import descendants, kill
from staged_jobs import await_end, verdicts_of

# Prints all that a job can learn of its folders, in words that are the same for fresh ones.
SURVEY = f"""{sys.executable} -IS -c 'import os
for folder in "..", ".", os.environ["HOME"], os.environ["TMPDIR"]:
    labels = [name for name in os.listxattr(folder) if name.startswith("user.")]
    print(oct(os.lstat(folder).st_mode), sorted(os.listdir(folder)), labels)'"""

TRACES = [
    "touch file", "touch ~/.hidden", "mkdir $TMPDIR/folder", "touch ../beside", "chmod 755 .",
    "chmod 500 ~", "chmod g+s ..", "rmdir $TMPDIR", "rmdir ~; ln -s tmp ~", "mv ~ ../elsewhere",
    f"{sys.executable} -IS -c 'import os; os.setxattr(\".\", \"user.note\", b\"\")' 2>&- || true",
]


def run_all(lab, commands):
    """On one slot, so that each is waiting when the one before it ends."""
    runs = [lab.submit(command) for command in commands]
    jobs = [lab.finish(run)["jobs"][0] for run in runs]
    assert [job["verdict"] for job in jobs] == ["passed"] * len(jobs)
    return [lab.log(job) for job in jobs]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Interval:
    """The moment between two jobs, made to last by stopping the launcher."""

    def __init__(self, lab, **suite):
        self.lab = lab
        wait_for(lambda: self.run_first_job(suite), "the launcher to stay stopped")
        wait_for(self.is_resting, "the supervisor to wait or end")

    def run_first_job(self, suite):
        """False if the agent's watchdog has continued the launcher before the job ended."""
        gate = self.lab.gate()
        run = self.lab.submit(f"echo pid $PPID ready; {gate.script}", **suite)
        (self.supervisor,) = printed_pids(self.lab.await_log(run["jobs"][0], b"ready"))
        self.launcher = parent_of(self.supervisor)
        os.kill(self.launcher, signal.SIGSTOP)
        gate.open()
        assert self.lab.finish(run)["verdict"] == "passed"
        return state_of(self.launcher) == "T"

    def is_resting(self):
        state, directory = state_of(self.supervisor), Path(f"/proc/{self.supervisor}/cwd")
        return state == "Z" or (state == "S" and directory.resolve() == Path("/"))

    def end_with(self, command):
        run = self.lab.submit(command)
        spools = self.lab.agents[0].data / "spool"
        wait_for(lambda: list(spools.glob(f"{run['jobs'][0]['id']}-*/control")), "the request")
        os.kill(self.launcher, signal.SIGCONT)
        return run


@pytest.fixture
def interval(farm):
    """Whatever becomes of the test, the launcher goes on."""
    yield lambda **suite: Interval(farm, **suite)
    for pid in descendants(farm.agents[0].process.pid):
        kill(pid, signal.SIGCONT)


def supervisor_of(lab, run):
    (job,) = lab.finish(run)["jobs"]
    assert verdicts_of(lab, job) == ["passed"]
    return printed_pids(lab.log(job))[0]


def test_no_job_finds_a_trace_of_another(farm):
    (fresh,) = run_all(farm, [SURVEY])
    assert fresh == b"0o40700 ['home', 'src', 'tmp'] []\n" + b"0o40700 [] []\n" * 3
    commands = [each for trace in TRACES for each in (f"{SURVEY}; {trace}", SURVEY, SURVEY)]
    assert run_all(farm, commands) == [fresh] * len(commands)
    await_clean(farm.agents[0])


def births(lab, ending):
    """When each of many jobs' folders was made. A number alone may be used again."""
    runs = [lab.submit(f"stat -c '%i %w' .; {ending}") for _ in range(20)]
    logs = [lab.log(lab.finish(run)["jobs"][0]) for run in runs]
    if logs[0].endswith(b" -\n"):
        pytest.skip("this file system does not say when a folder was made")
    return logs


def test_untouched_folders_serve_again_and_then_go(farm):
    made = births(farm, "true")
    assert len(set(made)) < len(made)
    await_clean(farm.agents[0])
    wait_for(lambda: len(descendants(farm.agents[0].process.pid)) == 1, "the launcher to be alone")


@pytest.mark.parametrize("ending", ["exit 1", "kill -9 $$", "touch file"])
def test_the_folders_of_any_other_job_do_not(farm, ending):
    made = births(farm, f"sleep 0.02; {ending}")  # so that no two are made in one tick
    assert len(set(made)) == len(made)


def test_what_a_longer_job_has_left_running_elsewhere_cannot_reach_the_next(farm):
    """The test holds the folder as a container would, after `docker run -d -v $PWD:/src`."""
    first, second = farm.gate(), farm.gate()
    run = farm.submit(f"echo pid $$ ready; sleep 0.1; {first.script}")
    (shell,) = printed_pids(farm.await_log(run["jobs"][0], b"ready"))
    held = os.open(f"/proc/{shell}/cwd", os.O_RDONLY)
    try:
        first.open()
        assert farm.finish(run)["verdict"] == "passed"
        run = farm.submit(f"echo ready; {second.script}; ls -A")
        farm.await_log(run["jobs"][0], b"ready")
        with pytest.raises(FileNotFoundError):
            os.mkdir("stray", dir_fd=held)
    finally:
        os.close(held)
    second.open()
    assert farm.log(farm.finish(run)["jobs"][0]) == b"ready\n"


def test_a_job_in_used_folders_has_its_own_plan_log_and_results(farm):
    tap = "echo 1..1; echo ok 1 - " + "long" * 500
    commands = [each for number in range(6) for each in (tap, "true", f"echo {number}")]
    runs = [farm.submit(command) for command in commands]
    jobs = [farm.finish(run)["jobs"][0] for run in runs]
    assert [job["verdict"] for job in jobs] == ["passed"] * len(jobs)
    assert [farm.log(job) for job in jobs[1::3]] == [b""] * 6
    assert [farm.log(job) for job in jobs[2::3]] == [b"%d\n" % number for number in range(6)]
    names = [{test["name"] for test in farm.get(f"/jobs/{job['id']}/tests")["tests"]}
             for job in jobs]
    assert ["long" * 500 in "".join(each) for each in names] == [True, False, False] * 6


def test_a_supervisor_that_is_free_takes_the_next_job(farm, interval):
    between = interval()
    assert supervisor_of(farm, between.end_with("echo pid $PPID")) == between.supervisor


def test_one_that_has_held_a_secret_does_not(farm, interval):
    farm.cli("secret", "set", "KEY", "--project", "test", stdin="a-secret-value")
    between = interval(secrets=["KEY"])
    assert supervisor_of(farm, between.end_with("echo pid $PPID")) != between.supervisor


def test_one_that_is_killed_while_free_costs_no_attempt(farm, interval):
    between = interval()
    os.kill(between.supervisor, signal.SIGKILL)
    await_end([between.supervisor])
    assert supervisor_of(farm, between.end_with("echo pid $PPID")) != between.supervisor


def test_one_that_is_killed_in_its_second_job_leaves_no_orphan(farm, interval):
    between = interval()
    run = between.end_with("""
        [ $CI_FARM_ATTEMPT = 1 ] || exit 0
        env -i setsid sleep 600 & echo pid $PPID pid $! ready
        wait""")
    supervisor, orphan = printed_pids(farm.await_log(run["jobs"][0], b"ready"))
    assert supervisor == between.supervisor
    os.kill(supervisor, signal.SIGKILL)
    assert verdicts_of(farm, farm.finish(run)["jobs"][0]) == ["infra", "passed"]
    assert not is_alive(orphan)


def test_its_second_job_can_be_cancelled(farm, interval):
    run = interval().end_with("echo pid $$ ready; sleep 600")
    pids = printed_pids(farm.await_log(run["jobs"][0], b"ready"))
    farm.cli("cancel", run["id"])
    await_end(pids)
    assert run_all(farm, ["echo next"] * 3) == [b"next\n"] * 3


def test_many_supervisors_fit_under_a_low_limit_on_open_files_which_jobs_keep(lab):
    lab.start_server()
    agent = lab.start_agent("agent", "--host-slots", "64").process.pid
    assert not descendants(agent), "the launcher must inherit the limit"
    _, hard = resource.prlimit(agent, resource.RLIMIT_NOFILE)
    resource.prlimit(agent, resource.RLIMIT_NOFILE, (256, hard))
    jobs = lab.submit("ulimit -Sn; exec sleep 600", each="one", shards=64)["jobs"]
    assert [lab.await_log(job, b"\n") for job in jobs] == [b"256\n"] * 64
    assert [len(lab.get(f"/jobs/{job['id']}")["history"]) for job in jobs] == [1] * 64

"""ci-farm bisect, on real git repositories."""

import json
import signal
import subprocess

import pytest

from lab import TIMEOUT, wait_for

ON_HOST = ("--where", "type=host")
CHECK = ("--", "sh", "check.sh")
SCRIPTS = {"good": "true", "bad": "exit 1", "skip": "exit 125"}

JOB_FILE = """\
suites:
  build:
    where: type=host
    each: platform
    run: cc -o fits fits.c -DCL_TARGET_OPENCL_VERSION=120 -lOpenCL
    artifacts: fits
  unit:
    needs: build
    where: api=opencl
    run: ./fits
"""
# PoCL allows work-groups of 4096 items, and Oclgrind of 1024.
PROGRAM = r"""
#include <CL/cl.h>
#include <stdio.h>

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    size_t limit = 0;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(limit), &limit, NULL);
    printf("TAP version 13\n1..2\n%s 1 - group_fits\n", GROUP <= limit ? "ok" : "not ok");
    printf("%s 2 - unrelated\n", UNRELATED);
    return 0;
}
"""


def git(lab, *words, cwd=None):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid",
                "-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main"]
    return subprocess.run(["git", *settings, *words], cwd=cwd or lab.project, env=lab.env,
                          check=True, capture_output=True, text=True).stdout.strip()


def commit(lab, subject, files, cwd=None):
    root = cwd or lab.project
    if not (root / ".git").exists():
        root.mkdir(exist_ok=True)
        git(lab, "init", cwd=root)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(lab, "add", "--all", cwd=root)
    git(lab, "commit", "--allow-empty", "-m", subject, cwd=root)
    return git(lab, "rev-parse", "HEAD", cwd=root)


def history(lab, states):
    """Makes one commit for each state, which is a key of SCRIPTS or else a script."""
    return [commit(lab, f"Step {i}", {"check.sh": SCRIPTS.get(state, state)})
            for i, state in enumerate(states)]


def bisect(lab, good, *words, bad="HEAD", **options):
    return lab.cli_json("bisect", "--good", good, "--bad", bad, *words, **options)


def results(result):
    return {step["commit"]: step["result"] for step in result["steps"]}


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.read_bytes())
            for path in root.rglob("*") if path.is_file()}


@pytest.mark.plain_only
def test_a_bug_on_one_kind_of_device_is_found_among_sixteen_commits(lab):
    lab.start_server()
    lab.start_agent(drivers=["pocl", "oclgrind"])
    planted, broken = 11, {3, 7, 8, 13}
    commits = []
    for i in range(16):
        settings = (f"#define GROUP {2048 if i >= planted else 64 + i}\n"
                    f"#define UNRELATED \"{'not ok' if i % 2 else 'ok'}\"\n")
        source = settings + PROGRAM + ("this does not compile" if i in broken else "")
        commits.append(commit(lab, f"Change {i}", {"fits.c": source}))
    (lab.project / "farm.yml").write_text(JOB_FILE)  # not committed
    (lab.project / "fits.c").write_text("work in progress")
    before = snapshot(lab.project)
    words = ("--test", "group_fits", "unit")

    error = bisect(lab, commits[0], *words, status=2)["error"]
    assert "matches 2 kinds of device" in error and "Oclgrind" in error and "pthread" in error
    error = bisect(lab, commits[0], *words, "--where", "model~pthread", status=2)["error"]
    assert error.startswith("--bad HEAD passes on pthread")

    result = bisect(lab, commits[0], *words, "--where", "model~oclgrind")
    found = result["first_bad"]
    assert (found["commit"], found["subject"]) == (commits[planted], f"Change {planted}")
    assert found["reason"] == "group_fits failed" and "Oclgrind" in result["kind"]
    assert "skipped" in results(result).values() and len(result["steps"]) <= 9
    for step in result["steps"]:
        i = commits.index(step["commit"])
        assert step["result"] == ("skipped" if i in broken else "bad" if i >= planted else "good")
        run = lab.get(f"/runs/{step['run']}")
        assert (run["origin"], run["commit"]) == ("bisect", commits[i]) and "branch" not in run
    assert snapshot(lab.project) == before


def test_skipped_commits_leave_a_range(farm):
    commits = history(farm, ["good", "good", "skip", "skip", "bad", "bad"])
    result = bisect(farm, commits[0], *ON_HOST, *CHECK, status=1)
    assert "first_bad" not in result
    assert [step["commit"] for step in result["candidates"]] == commits[2:5]
    text = farm.cli("bisect", "--good", commits[1], "--bad", commits[4], *ON_HOST, *CHECK,
                    status=1).stdout
    assert "It is one of these 3:" in text and f"{commits[2]} Step 2\n" in text


def test_a_commit_at_which_the_test_does_not_run_is_skipped(farm):
    def tap(line):
        return f"echo 'TAP version 13'; echo 1..1; echo '{line}'"
    commits = history(farm, [tap("ok 1 - sum"), tap("ok 1 - sum"), "exit 2",
                             tap("ok 1 - sum # SKIP"), tap("ok 1 - sum"), tap("not ok 1 - sum")])
    for words in [("--test", "sum"), ()]:
        result = bisect(farm, commits[0], *ON_HOST, *words, *CHECK)
        assert result["first_bad"]["commit"] == commits[5]
        assert results(result)[commits[2]] == "skipped"
    error = bisect(farm, commits[0], *ON_HOST, "--test", "smu", *CHECK, status=2)["error"]
    assert error.startswith("--bad HEAD cannot be tested: no test that matches 'smu' ran")


@pytest.mark.parametrize("check, culprit", [("test ! -e side2", "side2"),
                                            ("test ! -e main1", "main1"),
                                            ("test ! -e side1 -o ! -e main1", "merge")])
@pytest.mark.plain_only
def test_merges(farm, check, culprit):
    commits = {"root": commit(farm, "root", {"check.sh": check})}
    git(farm, "checkout", "-b", "side")
    commits |= {name: commit(farm, name, {name: ""}) for name in ("side1", "side2", "side3")}
    git(farm, "checkout", "main")
    commits |= {name: commit(farm, name, {name: ""}) for name in ("main1", "main2")}
    git(farm, "merge", "side")
    commits["merge"] = git(farm, "rev-parse", "HEAD")
    commit(farm, "after", {})
    result = bisect(farm, commits["root"], *ON_HOST, *CHECK)
    assert result["first_bad"]["commit"] == commits[culprit]


def test_impossible_ends_are_refused(farm):
    def error_of(good, *words, **options):
        return bisect(farm, good, *(words or ON_HOST), *CHECK, status=2, **options)["error"]
    assert "run this in the project's git checkout" in error_of("HEAD")
    commits = history(farm, ["good", "bad", "bad"])
    git(farm, "checkout", "-b", "fixed", commits[1])
    history(farm, ["good"])
    git(farm, "checkout", "main")
    assert "has no commit 'nowhere'" in error_of("nowhere")
    assert "has no commit '--all'" in error_of("--all")
    assert "give the older commit as --good" in error_of("HEAD", bad=commits[0])
    assert "no device matches 'vendor=none'" in error_of(commits[0], "--where", "vendor=none")
    assert "--where SELECTOR" in error_of(commits[0], "--timeout", "1m")
    assert farm.get("/runs")["runs"] == []
    assert "--good HEAD~ fails too" in error_of("HEAD~")
    assert f"forked at {commits[1][:10]}, which is bad already" in error_of("fixed")


def test_a_subdirectory_is_sent_with_its_submodule_as_it_was(farm):
    library = farm.dir / "library"
    versions = [commit(farm, state, {"check.sh": SCRIPTS[state]}, cwd=library)
                for state in ("good", "good", "bad", "bad")]
    commit(farm, "root", {".gitattributes": "* export-ignore", "app/check.sh": "sh lib/check.sh"})
    git(farm, "submodule", "add", library, "app/lib")
    commits = []
    for version in versions:
        git(farm, "checkout", version, cwd=farm.project / "app/lib")
        commits.append(commit(farm, "Update the library", {}))
    for _ in ("checked out", "only kept by git"):
        before = snapshot(farm.project)
        result = bisect(farm, commits[0], *ON_HOST, *CHECK, cwd=farm.project / "app")
        assert result["first_bad"]["commit"] == commits[2]
        assert snapshot(farm.project) == before
        git(farm, "submodule", "deinit", "--all")


def test_an_infrastructure_error_is_not_blamed_on_the_commit(lab):
    lab.start_server("--lease", "2s")
    first = lab.start_agent("first")
    mark, gate = lab.dir / "reached", lab.gate()
    stall_once = f"if mkdir '{mark}'; then {gate.script}; fi"
    commits = history(lab, ["good", stall_once, "bad"])
    (lab.project / "farm.yml").write_text("suites: {unit: {run: sh check.sh, retries: 0}}")
    child = lab.spawn("ci-farm", "bisect", "--json", "--good", commits[0], "--bad", "HEAD",
                      *ON_HOST, text=True)
    wait_for(mark.exists, "the job that stalls")
    first.stop(signal.SIGINT)
    lab.start_agent("second")
    out, err = child.communicate(timeout=TIMEOUT)
    assert "had an infrastructure error, and is repeated" in err
    assert json.loads(out)["first_bad"]["commit"] == commits[2]


def test_an_interrupt_cancels_the_run_and_says_how_to_resume(farm):
    mark, scratch = farm.dir / "reached", farm.dir / "scratch"
    scratch.mkdir()
    commits = history(farm, ["good", f"touch '{mark}'; {farm.gate().script}", "bad"])
    child = farm.spawn("ci-farm", "bisect", "--good", commits[0], "--bad", "HEAD", *ON_HOST,
                       *CHECK, text=True, env={"TMPDIR": str(scratch)})
    wait_for(mark.exists, "the job that stalls")
    child.send_signal(signal.SIGINT)
    out, _ = child.communicate(timeout=TIMEOUT)
    assert child.returncode == 130 and f"--good {commits[0][:10]} --bad {commits[2][:10]}" in out
    assert farm.get("/runs")["runs"][0]["verdict"] == "cancelled"
    assert not list(scratch.iterdir())

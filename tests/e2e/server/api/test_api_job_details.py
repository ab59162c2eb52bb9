"""A job's command (GET /jobs/ID/recipe), and counting and searching the lines of its log."""

import json
import subprocess
from urllib.parse import quote

from lab import TIMEOUT

BLOCK = 64 * 1024


def job_with_log(farm, log):
    path = farm.dir / "log"
    path.write_bytes(log)
    return farm.run_job(f"cat '{path}'", reports="none")["id"]


def search(farm, job, query):
    matches, page = [], {"next": 0}
    while "next" in page:
        page = farm.get(f"/jobs/{job}/log/search?{query}&offset={page['next']}")
        matches += page["matches"]
    return matches


def test_a_search_finds_each_line_once_through_colours_and_across_chunks(farm):
    border = 256 * 1024
    log = (b"x" * (border - 3) + b"NeedLE" + b"x" * border + b"\n"
           + b"\0\xff nee\x1b[1;31mdle needle\n" + b"filler\n" * 50_000 + b"\x1b[\nneedle\nneedle")
    job = job_with_log(farm, log)
    expected = [border - 3, log.index(b"nee\x1b"), len(log) - 13, len(log) - 6]
    assert search(farm, job, "q=NEEDLE") == search(farm, job, "q=needle&limit=1") == expected
    assert search(farm, job, "q=absent") == search(farm, job, "for=failure") == []

    assert farm.get(f"/jobs/{job}/log/lines") == {
        "length": len(log), "complete": True, "attempt": 1}
    assert farm.get(f"/jobs/{job}/log/lines?offset={BLOCK}")["lines"] == [
        log[at:at + BLOCK].count(b"\n") for at in range(BLOCK, len(log) - BLOCK + 1, BLOCK)]
    for path, status in (("search", 400), ("search?q=" + "x" * 257, 400), ("lines?offset=1", 400),
                         ("lines?attempt=2", 404)):
        assert farm.http("GET", f"/api/v1/jobs/{job}/log/{path}").status == status


def test_a_scan_stops_at_32_mib_and_returns_the_next_offset(farm):
    job = farm.run_job("yes | head -c 34000000 || true; echo end", reports="none")["id"]
    page = farm.get(f"/jobs/{job}/log/search?q=end")
    assert (page["matches"], page["next"]) == ([], 32 << 20)
    assert search(farm, job, "q=end") == [34_000_000]
    assert farm.get(f"/jobs/{job}/log/lines?offset=0")["next"] == 32 << 20


def test_a_search_for_failures_matches_whole_words_only(farm):
    log = (b"test_FAILED_twice PASSED\nold XFAIL\nerror: expected\n0 failed\n"
           b"test_sum \x1b[31mFAILED\x1b[0m\nnot ok 3\n")
    job = job_with_log(farm, log)
    assert search(farm, job, "for=failure") == [log.rindex(b"FAILED"), log.index(b"not ok")]
    assert search(farm, job, "for=error") == [log.index(b"error:")]


def test_the_rerun_command_repeats_the_job_and_no_secret_is_shown(farm):
    farm.start_agent("other")
    farm.cli("secret", "set", "KEY", "--project", "it's", stdin="hidden-value")
    script = 'echo "$CI_FARM_DEVICE $CI_FARM_SHARD/$CI_FARM_SHARDS ${#KEY} $ODD"\necho \'$(x)\''
    odd = "a 'b' \"c\" $HOME `d`\n;"
    run = farm.finish(farm.submit(script, project="it's", env={"ODD": odd}, secrets=["KEY"],
                                  shards=2, each="device", timeout="90s", reports="none"))
    job = run["jobs"][1]
    recipe = farm.get(f"/jobs/{job['id']}/recipe")
    assert (recipe["run"], recipe["env"], recipe["secrets"]) == (script, {"ODD": odd}, ["KEY"])
    assert "hidden-value" not in json.dumps(recipe)

    env = {**farm.env, "PATH": f"{farm.bin}:/usr/bin:/bin", "CI_FARM_URL": farm.url,
           "CI_FARM_TOKEN": farm.token}
    subprocess.run(["sh", "-c", recipe["rerun"]], env=env, cwd=farm.project, check=True,
                   timeout=TIMEOUT)
    newest = farm.get(f"/runs?project={quote(run['project'])}")["runs"][0]
    (again,) = farm.get(f"/runs/{newest['id']}")["jobs"]
    assert again["id"] != job["id"] and farm.log(again) == farm.log(job)

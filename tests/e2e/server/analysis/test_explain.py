"""Tests what `explain` says about where a test fails and how it did before."""

from canned_results import (BROKEN, ILLEGAL, MISSING, Shell, add_card, add_host, explain, names,
                            only_finding, print_script, replay, script_for, shards, tap, terms)
from fake_nvidia import FakeNvidia

GREEN, RED = tap(a="ok", b="ok"), tap(a=BROKEN, b="ok")


def pytest_dots(marks, *failed):
    summary = "".join(f"FAILED t.py::{name} - {BROKEN}\n" for name in failed)
    counts = zip(map(marks.count, "F.s"), ("failed", "passed", "skipped"))
    return (f"{'=' * 20} test session starts {'=' * 20}\ncollected {len(marks)} items\n\n"
            f"t.py {marks}   [100%]\n\n"
            + f"{'=' * 20} short test summary info {'=' * 20}\n{summary}" * bool(failed)
            + f"{'=' * 20} {', '.join(f'{n} {w}' for n, w in counts if n)} in 0.01s {'=' * 20}\n")


def standing(lab, run):
    return only_finding(lab, run)["standing"]


def test_only_a_device_on_which_the_same_tests_passed_is_a_passing_device(farm):
    bad, good = add_host(farm, "bad", "rack=1"), add_host(farm, "good", "rack=2")
    for other in (RED, tap(a="skip", b="ok"), tap(b="ok"), tap(a=MISSING, b="ok"),
                  tap(b=ILLEGAL, a=ILLEGAL), Shell("exit 1")):
        findings = explain(farm, replay(farm, {bad: RED, good: other}))["findings"]
        assert not [f for f in findings if "only_on" in f and BROKEN in f["text"]], other

    run = replay(farm, {bad: shards(farm, tap(a=BROKEN), tap(b="ok")), 1: tap(c="ok"),
                        good: shards(farm, tap(b="ok"), tap(a="ok"))}, shards=2)
    finding = only_finding(farm, run)
    assert (terms(finding["only_on"]), finding["devices"]) == (
        "rack=1", {"failing": 1, "passing": 1})

    for marks, has_condition in (("...", True), (".s.", False), ("..", False)):
        run = replay(farm, {bad: pytest_dots(".F.", "test_b"), good: pytest_dots(marks)})
        assert ("only_on" in only_finding(farm, run)) == has_condition, marks


def test_tests_of_one_cause_that_fail_on_different_devices_get_a_condition_each(farm):
    x, y = add_host(farm, "x", "rack=1"), add_host(farm, "y", "rack=2")
    run = replay(farm, {x: tap(a=BROKEN, b="ok", c=BROKEN), y: tap(a="ok", b=BROKEN, c=BROKEN)})
    finding = only_finding(farm, run)
    assert "only_on" not in finding
    assert {part["tests"][0]: terms(part.get("only_on", [])) for part in finding["parts"]} == {
        "a": "rack=1", "b": "rack=2", "c": ""}
    assert "a: only on rack=1 (1 failing, 1 passing)" in farm.cli("explain", run["id"]).stdout

    job = run["jobs"][1]
    answer = farm.cli_json("explain", job["id"])
    assert (answer["run"], answer["job"]) == (run["id"], job["id"])
    assert [(f["tests"], f["jobs"]) for f in answer["findings"]] == [(["b", "c"], [job["id"]])]
    assert "there is no run or job 999" in farm.cli("explain", 999, status=2).stderr

    finding = only_finding(farm, replay(farm, {1: GREEN, x: RED, y: tap(a="ok", b=BROKEN)}))
    assert "only_on" not in finding
    assert sorted(terms(part["only_on"]) for part in finding["parts"]) == ["rack=1", "rack=2"]


def test_jobs_that_fail_without_a_failed_test_are_findings_too(farm):
    other = add_host(farm, "other", "rack=2")
    build = print_script(farm, "cc: fatal error: no input files\n", "exit 4")
    run = replay(farm, {1: GREEN, other: build})
    finding = only_finding(farm, run)
    assert finding["text"] == "The command exited with status 4: cc: fatal error: no input files"
    assert terms(finding["only_on"]) == "rack=2"

    log = "[ RUN      ] Copy.Small\n[       OK ] Copy.Small (0 ms)\n[ RUN      ] Copy.Large\n"
    gate = farm.gate()
    run = replay(farm, {1: print_script(farm, log, gate.script)}, timeout="1s")
    finding = only_finding(farm, run)
    assert finding["kind"] == "timeout" and "Large" in finding["in_flight"]
    assert len(farm.cli_json("search", "timeout")["matches"]) == 1

    finding = only_finding(farm, replay(farm, {1: "nothing\n"}, reports=["r.xml"]))
    assert (finding["kind"], finding["tests"]) == ("empty", []) and "r.xml" in finding["text"]

    answer = explain(farm, replay(farm, GREEN, where="type=gpu", wait="0s"))
    assert (answer["findings"], answer["unjudged"][0]["verdict"]) == ([], "expired")


def test_known_stale_and_flaky_tests_are_no_findings(farm):
    outputs = {1: tap(known=BROKEN, cured="ok", shaky=BROKEN, fresh=BROKEN),
               2: tap(shaky="ok", fresh=BROKEN)}
    run = replay(farm, script_for(farm, outputs, "CI_FARM_ATTEMPT"), reruns=1,
                 expect=[{"test": "known", "result": "fail"}, {"test": "cured", "result": "fail"}])
    answer = explain(farm, run)
    assert [f["tests"] for f in answer["findings"]] == [["fresh"]]
    assert [names(answer[key]) for key in ("expected", "stale", "flaky")] == [
        ["known"], ["cured"], ["shaky"]]


def test_a_baseline_is_an_earlier_clean_run_of_the_main_branch(farm):
    first = replay(farm, RED, branch="master", commit="c0")
    assert standing(farm, first) == "unknown"
    assert standing(farm, replay(farm, RED, branch="pr", commit="p1")) == "already-failing"
    replay(farm, GREEN, branch="main", commit="c1")
    replay(farm, RED, branch="main", commit="c1", dirty=True)
    replay(farm, RED, branch="main", commit="c2", project="another")
    replay(farm, tap(a=BROKEN), branch="main", commit="c3", suite="another")
    replay(farm, Shell("exit 1"), branch="main", commit="c4")  # the command ended before the test
    run = replay(farm, RED, branch="main", commit="c5")
    assert standing(farm, run) == "new"
    assert only_finding(farm, run)["last_good"][0]["commit"] == "c1"
    assert explain(farm, run)["baselines"][0]["last_good"]["commit"] == "c1"
    assert standing(farm, replay(farm, RED, branch="pr", main_branch="trunk")) == "unknown"

    finding = only_finding(farm, replay(farm, tap(a=BROKEN, b=BROKEN, c=BROKEN), branch="pr"))
    assert finding["standings"] == {"new": ["b", "c"], "already-failing": ["a"]}
    assert names(explain(farm, replay(farm, GREEN, branch="main", commit="c6"))["fixed"]) == ["a"]
    assert (standing(farm, first), standing(farm, run)) == ("unknown", "new")


def test_an_old_commit_that_is_run_again_does_not_become_the_baseline(farm):
    for commit, output in (("c1", GREEN), ("c2", GREEN), ("c3", RED), ("c1", GREEN)):
        replay(farm, output, branch="main", commit=commit)
    answer = explain(farm, replay(farm, RED, branch="pr", commit="p1"))
    (finding,), (baseline,) = answer["findings"], answer["baselines"]
    assert (finding["standing"], finding["last_good"][0]["commit"]) == ("already-failing", "c2")
    assert (baseline["commit"], baseline["last_good"]["commit"]) == ("c3", "c2")

    replay(farm, GREEN, branch="main", commit="c4")
    again = replay(farm, RED, branch="main", commit="c3")
    assert standing(farm, again) == "already-failing"
    assert standing(farm, replay(farm, RED, branch="pr", commit="p2")) == "new"


def test_a_test_that_a_subset_left_out_is_not_new(farm):
    replay(farm, RED, branch="main", commit="c1")
    replay(farm, tap(b="ok"), branch="main", commit="c1", env={"ONLY": "b"})
    assert standing(farm, replay(farm, RED, branch="pr", commit="p1")) == "already-failing"
    replay(farm, tap(b="ok"), branch="main", commit="c2", env={"ONLY": "b"})
    assert standing(farm, replay(farm, RED, branch="pr", commit="p2")) == "already-failing"


def test_a_test_that_fails_on_main_for_another_reason_is_noted(farm):
    replay(farm, RED, branch="main", commit="c1")
    assert "cause_changed" not in only_finding(farm, replay(farm, RED, branch="pr"))
    run = replay(farm, tap(a=ILLEGAL, b="ok"), branch="pr")
    assert only_finding(farm, run)["cause_changed"] == ["a"]
    assert f"On main, a fails differently: {BROKEN}" in " ".join(
        farm.cli("explain", run["id"]).stdout.split())


def test_another_command_or_env_on_one_commit_makes_no_flake(farm):
    green = replay(farm, GREEN, branch="main", commit="c1", env={"X": "1"})
    for keys in ({"env": {"X": "2"}}, {"env": {"X": "1"}, "run": print_script(farm, RED)}):
        finding = only_finding(farm, replay(farm, RED, branch="pr", commit="c1", **keys))
        assert (finding["standing"], finding["other_setup"]["run"]) == ("unknown", green["id"])
    assert farm.cli_json("tests", "--flakiest")["tests"] == []
    assert "No test has flaked" in farm.cli("tests", "--flakiest").stdout


def test_a_known_fault_that_makes_later_tests_fail_is_their_only_cause(farm):
    expect = [{"test": "a", "result": "fail"}]
    answer = explain(farm, replay(farm, tap(a=ILLEGAL, b=BROKEN, c="KeyError: y"), expect=expect))
    assert [(f["tests"], f["collateral"]) for f in answer["findings"]] == [(["a"], ["b", "c"])]
    assert names(answer["expected"]) == ["a"]
    assert explain(farm, replay(farm, tap(a=ILLEGAL, b="ok"), expect=expect))["findings"] == []


def test_a_test_has_vanished_only_if_every_shard_finished_without_it(farm):
    def vanished(outputs, **keys):
        return names(explain(farm, replay(farm, outputs, branch="pr", **keys))["vanished"])

    replay(farm, shards(farm, tap(a="ok", b="ok"), tap(c="ok")), shards=2, branch="main")
    replay(farm, tap(z="ok"), suite="another", branch="main")
    assert vanished(tap(a="ok", b="ok", c="ok")) == []
    assert vanished(shards(farm, tap(c="ok"), tap(b="ok"), tap(d="ok")), shards=3) == ["a"]
    crashes = print_script(farm, "TAP version 13\n1..2\nok 1 a\n", "kill -SEGV $$")
    assert vanished(shards(farm, tap(c="ok"), crashes), shards=2) == []
    assert vanished(Shell("exit 1")) == []
    assert vanished(pytest_dots("...")) == []


def test_both_outcomes_on_one_commit_are_a_flake_unless_a_run_was_dirty(farm):
    def flakiest():
        return [(t["name"], t["flakes"]) for t in farm.cli_json("tests", "--flakiest")["tests"]]

    replay(farm, GREEN, branch="main", commit="c1")
    assert standing(farm, replay(farm, RED, branch="main", commit="c1", dirty=True)) == "new"
    assert flakiest() == []
    assert standing(farm, replay(farm, RED, branch="main", commit="c1")) == "flaky"
    assert explain(farm, replay(farm, GREEN, branch="main", commit="c2"))["fixed"] == []
    assert standing(farm, replay(farm, RED, branch="pr", commit="p1")) == "flaky"
    assert standing(farm, replay(farm, tap(a=MISSING), branch="pr", commit="p2")) == "new"
    assert standing(farm, replay(farm, RED, branch="pr", commit="p3", reruns=1)) == "new"
    assert flakiest() == [("a", 1)]

    other = add_host(farm, "other")
    for _ in range(2):  # one card of a kind that always fails is not flaky
        run = replay(farm, {1: GREEN, other: tap(a="ok", b=BROKEN)}, branch="main", commit="c3")
    assert standing(farm, run) == "already-failing" and flakiest() == [("a", 1)]


def test_a_change_of_driver_is_distinguished_from_a_change_of_code(lab):
    lab.start_server()
    cards = FakeNvidia(lab)
    cards.set_host(driver="550.1")
    card = add_card(lab, "gpu", cards)
    replay(lab, {card: tap(a="ok", b="ok")}, branch="main", commit="c1")
    replay(lab, {card: tap(a="ok", b=MISSING)}, branch="main", commit="c2")
    cards.set_host(driver="560.2")
    both = tap(a=BROKEN, b=MISSING)

    run = replay(lab, {card: both}, branch="pr", commit="p1")
    broken, missing = explain(lab, run)["findings"]
    assert explain(lab, run)["baselines"][0]["same_driver"] is False
    assert broken["environment"]["same_commit"] is False
    assert "the commit from c2 to p1, and driver changed from 550.1 to 560.2" in str(broken)
    assert missing["standing"] == "already-failing" and "environment" not in missing

    run = replay(lab, {card: both}, branch="main", commit="c2")
    broken, _ = explain(lab, run)["findings"]
    assert (broken["standing"], broken["environment"]["same_commit"]) == ("new", True)
    assert broken["environment"]["changes"] == [{"key": "driver", "from": "550.1", "to": "560.2"}]
    assert "Same commit, different environment" in lab.cli("show", run["id"]).stdout

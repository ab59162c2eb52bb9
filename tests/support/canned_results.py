"""Creates runs with given test results, for the tests of the server's analysis.

    run = replay(farm, tap(a="ok", b=DRIFT), branch="main", commit="c1")
    run = replay(farm, {1: tap(a="ok"), 2: tap(a=DRIFT)})       # by device id

Real jobs print these texts, so the results pass through the real parsers and protocol.
"""

import itertools
import shlex

from lab import ROOT

FAILURES = ROOT / "tests/fixtures/failures"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
BROKEN = "ValueError: the shapes do not match"
MISSING = "ModuleNotFoundError: No module named 'scipy'"

numbers = itertools.count()


def drift(by):
    return (f"AssertionError: Not equal to tolerance rtol=1e-07\nMax absolute difference: {by}\n"
            f" x: array([{1 + by}, 2.])\n y: array([1., 2.])")


def tap(**tests):
    """Each test is "ok", "skip", "skip REASON", or else the message with which it fails."""
    lines = ["TAP version 13", f"1..{len(tests)}"]
    for number, (name, outcome) in enumerate(tests.items(), 1):
        if outcome == "ok" or outcome.startswith("skip"):
            lines.append(f"ok {number} {name}" + f" # SKIP{outcome[4:]}" * (outcome != "ok"))
        else:
            lines += [f"not ok {number} {name}", *(f"# {x}" for x in outcome.splitlines())]
    return "\n".join(lines) + "\n"


class Shell(str):
    """A script, in place of text to print."""


def print_script(lab, text, then=""):
    if isinstance(text, Shell):
        return text
    path = lab.dir / f"output-{next(numbers)}"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Shell(f"cat {shlex.quote(str(path))}; {then or ':'}")


def script_for(lab, outputs, variable="CI_FARM_DEVICE"):
    if not isinstance(outputs, dict):
        return print_script(lab, outputs)
    cases = " ".join(f"{key}) {print_script(lab, text)};;" for key, text in outputs.items())
    return Shell(f'case "${variable}" in {cases} esac')


def shards(lab, *outputs):
    return script_for(lab, dict(enumerate(outputs)), "CI_FARM_SHARD")


def stable_command(lab, suite, script):
    """Returns a command that is the same in every run, although its script changes."""
    path = lab.dir / f"suite-{suite}.sh"
    path.write_text(script)
    return f". {shlex.quote(str(path))}"


def replay(lab, outputs, *, suite="main", project="test", branch=None, commit=None, dirty=None,
           main_branch=None, **keys):
    """Runs a suite to completion, on the devices that outputs names or else on each host."""
    where = "id=" + "|".join(map(str, outputs)) if isinstance(outputs, dict) else "type=host"
    command = stable_command(lab, suite, script_for(lab, outputs))
    body = {"project": project, "branch": branch, "commit": commit, "dirty": dirty,
            "main_branch": main_branch,
            "suites": {suite: {"run": command, "where": where, "each": "device", **keys}}}
    reply = lab.http("POST", "/api/v1/runs", {k: v for k, v in body.items() if v is not None})
    assert reply.status == 201, reply.body
    return lab.finish(reply.json)


def explain(lab, run):
    return lab.get(f"/runs/{run['id']}/explain")


def only_finding(lab, run):
    (finding,) = explain(lab, run)["findings"]
    return finding


def terms(claim):
    return ",".join(term["key"] + term.get("op", "=") + term["value"] for term in claim)


def names(entries):
    return [entry["name"] for entry in entries]


def add_host(lab, name, *labels, **options):
    """Starts an agent, and returns the id of its first device."""
    lab.start_agent(name, *(word for label in labels for word in ("--label", label)), **options)
    return min(device["id"] for device in lab.devices() if device["attrs"]["host"] == name)


def add_card(lab, name, cards, *labels):
    """Starts an agent with a FakeNvidia, and returns the id of its first card."""
    add_host(lab, name, *labels, env=cards.env)
    return min(device["id"] for device in lab.devices()
               if device["attrs"]["host"] == name and device["attrs"]["type"] == "gpu")

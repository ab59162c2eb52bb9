"""farm.yaml is found wherever farm.yml is, and the two together are refused."""

from forges import JOB_FILE, Project, Repository

BOTH = "both farm.yml and farm.yaml"


def test_the_cli_finds_farm_yaml(farm):
    (farm.project / "farm.yaml").write_text("suites: {unit: {where: type=host, run: echo found}}")
    assert "unit" in farm.cli("check").stdout
    assert farm.log(farm.cli_json("run")["jobs"][0]) == b"found\n"

    (farm.project / "farm.yml").write_text("suites: {other: {where: type=host, run: 'true'}}")
    for command in ("check", "run"):
        assert BOTH in farm.cli(command, status=2).stderr
    assert "unit" in farm.cli("check", "farm.yaml").stdout
    assert farm.cli_json("run", "-f", "farm.yml")["jobs"][0]["suite"] == "other"


def test_a_push_finds_farm_yaml(lab):
    lab.start_server()
    repository = Repository(lab)
    commit = repository.push(job_file=None, files={"farm.yaml": JOB_FILE})
    project = Project(lab, repository.url, "--poll", "100ms")
    assert project.await_run(commit)["origin"] == "push"
    commit = repository.push(job_file=None, files={"farm.yaml": "suits: {}"})
    assert "farm.yaml:1: unknown key" in str(project.await_trigger(commit, "invalid"))
    assert BOTH in str(project.await_trigger(repository.push(), "invalid"))

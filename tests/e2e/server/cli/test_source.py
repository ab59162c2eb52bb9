"""Which files ci-farm run uploads, checked by listing the job's workspace."""

import os
import shutil
import subprocess

import pytest

LIST_FILES = ("--where", "type=host", "--", "find", ".", "!", "-type", "d", "-printf", "%P\\0")


def git(lab, *words, cwd=None):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid",
                "-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main"]
    return subprocess.run(["git", *settings, *words], cwd=cwd or lab.project, env=lab.env,
                          check=True, capture_output=True, text=True).stdout.strip()


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))


def commit_all(lab, cwd):
    for words in (["init"], ["add", "."], ["commit", "-m", "Add files"]):
        git(lab, *words, cwd=cwd)


def send(lab, *flags, **options):
    """Returns the run, and the files that its job found."""
    run = lab.cli_json("run", *flags, *LIST_FILES, **options)
    return run, set(os.fsdecode(lab.log(run["jobs"][0])).split("\0")[:-1])


def output_of(lab, script):
    run = lab.cli_json("run", "--where", "type=host", "--", "sh", "-ec", script)
    return lab.log(run["jobs"][0]).decode()


def blobs(lab):
    return [path for path in (lab.server.data / "blobs").rglob("*") if path.is_file()]


@pytest.fixture
def checkout(farm):
    write(farm.project, "top", "sub/inner", "sub/deep/leaf")
    (farm.project / ".gitignore").write_text("*.o\nout/\n")
    commit_all(farm, farm.project)
    return farm


TRACKED = {".gitignore", "top", "sub/inner", "sub/deep/leaf"}


def test_a_clean_checkout_names_its_branch_and_commit(checkout):
    write(checkout.project, "ignored.o", "out/ignored")
    head = git(checkout, "rev-parse", "HEAD")
    run, files = send(checkout)
    assert files == TRACKED
    assert (run["branch"], run["commit"], run["dirty"]) == ("main", head, False)
    git(checkout, "checkout", "--detach")
    run, _ = send(checkout)
    assert "branch" not in run and run["commit"] == head


def test_a_modified_checkout_is_sent_as_it_is_and_is_dirty(checkout):
    write(checkout.project, "new")
    run, files = send(checkout)
    assert (files, run["dirty"]) == (TRACKED | {"new"}, True)
    (checkout.project / "new").unlink()
    (checkout.project / "sub/inner").unlink()
    run, files = send(checkout)
    assert (files, run["dirty"]) == (TRACKED - {"sub/inner"}, True)
    (checkout.project / "top").write_text("edited")
    assert output_of(checkout, "cat top") == "edited"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_overlooks_is_dirty(checkout, flag):
    git(checkout, "update-index", flag, "top")
    (checkout.project / "top").write_text("edited")
    assert send(checkout)[0]["dirty"]


def test_modes_links_and_odd_names(checkout):
    odd = {"two words", "new\nline", "-dash", 'quo"te\\', "é☃", os.fsdecode(b"\xff"),
           "long/" * 40 + "n" * 200}
    write(checkout.project, *odd)
    (checkout.project / "top").chmod(0o700)
    (checkout.project / "link").symlink_to("sub")
    (checkout.project / "dangling").symlink_to("../nowhere")
    assert send(checkout)[1] == TRACKED | odd | {"link", "dangling"}
    script = "test -x top; test ! -x sub/inner; readlink link dangling; cat link/inner"
    assert output_of(checkout, script) == "sub\n../nowhere\nsub/inner"


def test_a_tracked_directory_that_became_a_link(checkout):
    shutil.move(checkout.project / "sub", checkout.dir / "elsewhere")
    (checkout.project / "sub").symlink_to(checkout.dir / "elsewhere")
    assert send(checkout)[1] == {".gitignore", "top", "sub"}


def test_only_the_current_subdirectory_is_sent(checkout):
    write(checkout.project, "sub/ignored.o", "out/built.o")
    run, files = send(checkout, cwd=checkout.project / "sub")
    assert (files, run["project"], run["branch"]) == ({"inner", "deep/leaf"}, "sub", "main")
    run, files = send(checkout, cwd=checkout.project / "out")
    assert files == {"built.o"} and "commit" not in run


def test_submodules_and_nested_checkouts_are_sent_too(checkout):
    library = checkout.dir / "library"
    write(library, "code")
    commit_all(checkout, library)
    git(checkout, "submodule", "add", library, "lib")
    git(checkout, "commit", "-m", "Add a submodule")
    run, files = send(checkout)
    assert (files, run["dirty"]) == (TRACKED | {".gitmodules", "lib/code"}, False)
    git(checkout, "clone", library, "nested")
    run, more = send(checkout)
    assert (more - files, run["dirty"]) == ({"nested/code"}, True)


def test_a_checkout_with_no_commit_yet(farm):
    git(farm, "init")
    write(farm.project, "first")
    run, files = send(farm)
    assert (files, run["dirty"], "commit" in run) == ({"first"}, True, False)


def test_a_directory_outside_git_is_sent_whole(farm):
    write(farm.project, ".hidden", "a/b.o")
    (farm.project / "empty").mkdir()
    os.mkfifo(farm.project / "pipe")
    run, files = send(farm)
    assert files == {".hidden", "a/b.o"} and "commit" not in run
    assert output_of(farm, "ls -d empty") == "empty\n"
    assert send(farm, "--no-source")[1] == set()


def test_directories_that_are_surely_a_mistake_are_refused(farm):
    with (farm.project / "sparse").open("wb") as sparse:
        sparse.truncate(1 << 30)
    for cwd, cause in [(farm.project, "more than 256"), (farm.dir / "home", "home directory"),
                       (farm.dir, "home directory"), ("/", "home directory"),
                       (farm.server.data, "data directory"),
                       (farm.server.data / "logs", "data directory"),
                       (farm.agents[0].data / "cache", "data directory")]:
        (line,) = farm.cli("run", *LIST_FILES, cwd=cwd, status=2).stderr.splitlines()
        assert cause in line and line.endswith("add --no-source")
        assert send(farm, "--no-source", cwd=cwd)[1] == set()
    assert blobs(farm) == []


def test_a_workspace_or_a_checkout_inside_a_data_directory_is_sent(farm):
    workspace, clone = farm.agents[0].data / "work/7/src", farm.server.data / "clone"
    write(workspace, "code")
    write(clone, "sub/code")
    commit_all(farm, clone)
    for cwd in (workspace, clone / "sub"):
        assert send(farm, cwd=cwd)[1] == {"code"}


def test_a_data_directory_and_the_login_are_never_sent(farm):
    write(farm.project, "code")
    shutil.copytree(farm.server.data, farm.project / "var/farm")
    env = {"XDG_CONFIG_HOME": str(farm.project / "config")}
    farm.cli("login", farm.url, stdin=farm.token, env=env)
    assert send(farm)[1] == {"code"}
    commit_all(farm, farm.project)
    assert send(farm)[1] == {"code"}


def test_an_unchanged_tree_is_stored_once(checkout):
    send(checkout)
    (blob,) = blobs(checkout)
    inode = blob.stat().st_ino
    send(checkout)
    assert blobs(checkout) == [blob] and blob.stat().st_ino == inode
    write(checkout.project, "new")
    send(checkout)
    assert len(blobs(checkout)) == 2

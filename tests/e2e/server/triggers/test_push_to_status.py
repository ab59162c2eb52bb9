"""From `git push` to a commit status, through the real server, agents and drivers."""

import re
from collections import Counter

import pytest

from forges import Project, Repository
from lab import wait_for

JOB_FILE = """\
suites:
  build:
    where: type=host
    each: platform
    run: mkdir out && cc -o out/unit unit.c -lOpenCL
    artifacts: [out/**]
  unit:
    needs: [build]
    where: api=opencl
    shards: 2
    run: out/unit
"""
# Four tests, of which each shard takes two: a buffer goes to the device and comes back.
UNIT = r"""
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    char name[256];
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof(name), name, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    printf("TAP version 13\n1..2\n");
    for (int n = 1, sent = atoi(getenv("CI_FARM_SHARD")); sent < 4; sent += 2, n++) {
        int back = -1;
        cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(sent), &sent, NULL);
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof(back), &back, 0, NULL, NULL);
        printf("%s %d - copy %d on %s\n", back == sent ? "ok" : "not ok", n, sent, name);
    }
    return 0;
}
"""
PLATFORMS = ["Portable Computing Language", "Oclgrind", "rusticl"]


@pytest.mark.plain_only("each part has sanitized tests of its own, and three drivers are slow")
def test_a_push_is_built_once_tested_on_three_drivers_and_gets_its_status(lab, service):
    lab.start_server("--url", "http://farm.invalid")
    lab.start_agent("left", drivers=["pocl"])
    lab.start_agent("right", drivers=["oclgrind", "rusticl"])
    repository = Repository(lab)
    project = Project(lab, repository.url, "--poll", "200ms", service=service)
    wait_for(lambda: "last_poll" in project.show(), "the first poll")

    commit = repository.push(job_file=JOB_FILE, files={"unit.c": UNIT})
    pending, verdict = service.await_bodies(f"/statuses/{commit}", 2)

    (listed,) = lab.get("/runs")["runs"]
    run = lab.get(f"/runs/{listed['id']}")
    assert (run["commit"], run["verdict"]) == (commit, "passed"), run
    assert Counter(job["suite"] for job in run["jobs"]) == {"build": 1, "unit": 6}
    results = [test["name"] for job in run["jobs"] if job["suite"] == "unit"
               for test in lab.get(f"/jobs/{job['id']}/tests")["tests"]]
    assert sorted(results) == sorted(f"copy {n} on {name}" for n in range(4) for name in PLATFORMS)
    assert (pending["state"], verdict["state"]) == ("pending", "success")
    assert verdict["description"] == "7 of 7 jobs passed"
    assert verdict["target_url"] == f"http://farm.invalid/#/runs/{run['id']}"


def test_a_fork_fails_without_the_secret_and_a_retry_updates_a_status(farm, service):
    repository = Repository(farm)
    farm.cli("secret", "set", "KEY", "--project", "mylib", stdin="a-secret-value")
    project = Project(farm, repository.url, service=service)
    fixed = farm.dir / "fixed"
    job_file = f"""
        suites:
          unit: {{where: type=host, secrets: KEY, run: 'test -n "$KEY"; test -e {fixed}'}}"""
    ours = repository.push(job_file=job_file)
    project.send_push(ours)
    failed = service.await_bodies(ours, 2)[1]
    assert re.fullmatch(r"1 of 1 job failed: unit on .+", failed["description"])
    fixed.touch()
    farm.cli("retry", project.await_run(ours)["id"])
    assert service.await_states(ours, 4) == ["pending", "failure", "pending", "success"]

    theirs = repository.push("refs/pull/3/head", job_file)
    project.send_pull(3, theirs)
    project.await_trigger(theirs, "held")
    farm.cli("approve", theirs)
    assert service.await_states(theirs, 3) == ["pending", "pending", "failure"]

# To try this example, run 'ci-farm run' in this directory.
# PoCL passes every test. Oclgrind and rusticl lack features that some of the tests assume.
project: example
env: {PYTHONUNBUFFERED: "1"}  # makes output appear in the log immediately

suites:
  kernels:
    where: api=opencl
    each: kind  # one job for each distinct model, driver and platform
    # This is Debian's Python, which can import the packages python3-pytest and python3-pyopencl.
    run: /usr/bin/python3 -m pytest -v --junitxml=report.xml
    reports: [report.xml]
    timeout: 10m

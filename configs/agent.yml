# ci-agent --config agent.yml
# Each key is also a flag, which wins. A relative path starts from this file's folder.

server: http://127.0.0.1:8470

# An https:// server is verified by the system's authorities, unless you give the lab's own,
# ca: /etc/ci-farm/ca.pem
# or the fingerprint of its key, from the file `fingerprint` in its data folder.
# fingerprint: sha256//...

# true allows an http:// server beyond this machine, which then gets tokens unencrypted.
allow_http: false

# A copy of the server's enroll.token, or another enrolment token. The agent trades it for its own.
token_file: /etc/ci-farm/enroll.token

# Its own token, jobs' workspaces and logs, and caches. Never share it between machines.
data: /var/lib/ci-farm/agent

# The `host` attribute of its devices. The default is the machine's name.
# name: gpu-01

# More attributes for selectors, such as rack=a1. As a flag: --label KEY=VALUE.
labels:
  rack: a1

# Jobs at a time on the `host` device, which is for builds and other work that needs no GPU.
host_slots: 1

# error, warning, info or debug. debug also logs each health decision and its reason.
log_level: info

# The account that jobs run as, so that they cannot read the agent's token. The agent must then run
# as root; see docs/security.md. By default jobs run as the agent's own user.
# job_user: ci-job

# Between SIGTERM and SIGKILL when a job is ended. A kill inside a driver call can leak memory.
grace: 10s

# Of a longer log, the start and the last MiB are kept.
log_cap: 2G

# Disk for bundles of source and artifacts, so that each is fetched once.
source_cache: 2G

# Disk for mirrors of git repositories.
git_cache: 10G

# Disk for the caches that suites name, and for drivers' compiled kernels.
job_cache: 20G

# A script that bash sources before each job, to load modules or activate a conda environment.
# setup: /etc/ci-farm/setup.sh

# With less disk free than this, it empties its caches, holds its devices and takes no new job.
min_free: 256M

# Between inventories, and between the canaries of a device that runs no passing job.
check_every: 10m

# A canary that takes longer has hung, and its device is fenced.
canary_timeout: 1m

# A card is held while more than this percentage of its memory is in use between jobs.
held_above: 25

# For a machine that is only lent. It exits after this long, and takes no job that could outlast it.
# lifetime: 4h

# It exits once it has had no job for this long.
# exit_when_idle: 5m

# true has it take one job, and exit after that job and its reruns.
one_job: false

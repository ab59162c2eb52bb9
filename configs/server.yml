# ci-server --config server.yml
# Every option is also a command-line flag, and the flag takes precedence. Relative paths start
# from this file's directory.

# The data directory holds the database, logs, source bundles and the two token files.
data: /var/lib/ci-farm/server

# To listen on an address other than loopback, choose one of the three options below.
listen: 127.0.0.1:8470

# 1. HTTPS with your own certificate and key. SIGHUP makes the server reload them.
# tls_cert: /etc/ci-farm/fullchain.pem
# tls_key: /etc/ci-farm/key.pem
# 2. HTTPS with a key that the server generates. Clients pin its fingerprint.
self_signed: false
# 3. Plain HTTP, behind a TLS proxy or on a network that you trust.
allow_http: false

# Set this to true to let anyone read the dashboard, results and logs. Changes always need a token.
public: false

# error, warning, info or debug. debug also logs each scheduling decision and its reason.
log_level: info

# If an agent does not contact the server for this long, its jobs are queued again.
lease: 60s

# The URL at which users and forges reach this server. Commit statuses and announcements link to it.
# url: https://farm.example.org

# A webhook, such as a Slack channel's, that is notified of every finished run and quarantined
# device. Such a URL is a secret, so set it here and not as a flag.
# announce_url: https://chat.example.org/hooks/KEY

# The Slurm pools in which the server starts agents when jobs are waiting. See slurm.yml.
# slurm: slurm.yml

# The minimum free disk space. Below it, the server refuses new runs. Below half of it, uploads from
# agents wait.
min_free: 256M
# If one job's results or artifacts do not fit for this long, its attempt is an infrastructure error.
max_space_wait: 60s

# Retention. By default nothing is removed. Runs, failures and pass rates are always kept.
# keep_logs: 90d
# logs_cap: 200G
# keep_artifacts: 30d     # also applies to sources and raw reports
# artifacts_cap: 500G
# keep_passes: 180d       # passed and skipped results
# database_cap: 50G
# keep_audit: 365d
# keep_triggers: 90d      # the record of each push and schedule, and of the run that it started
# keep_events: 365d       # device history; each device's last event is always kept
tidy_every: 10m           # how often the server applies these rules

# Limits, shown with their defaults. docs/security.md says what happens when one is exceeded.
idle_timeout: 60s        # for a request's headers, and for each 16 KiB of its body
max_connections: 20000
max_waits: 2000          # long polls for each token
max_writes: 300000       # submissions and other changes per minute, for each token
max_open_jobs: 1000000   # jobs in unfinished runs
max_open_size: 256M      # total size of the job files of unfinished runs
max_hosts: 20000         # for each enrollment token
max_devices: 200000

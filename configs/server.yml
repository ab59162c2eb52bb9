# ci-server --config server.yml
# Each key is also a flag, which wins. A relative path starts from this file's folder.

# The database, logs, source bundles and the two token files.
data: /var/lib/ci-farm/server

# An address beyond loopback needs one of the three choices that follow.
listen: 127.0.0.1:8470

# HTTPS with the lab's own certificate and key, which SIGHUP reads again;
# tls_cert: /etc/ci-farm/fullchain.pem
# tls_key: /etc/ci-farm/key.pem
# or with a key that the server makes, whose fingerprint clients pin;
self_signed: false
# or plain HTTP, behind a TLS proxy or on a network that you trust.
allow_http: false

# true lets anyone read the dashboard, results and logs. Writing always needs a token.
public: false

# error, warning, info or debug. debug also logs each scheduling decision and its reason.
log_level: info

# How long an agent may be silent before its jobs move elsewhere.
lease: 60s

# Where people and forges reach this server. Commit statuses and announcements link to it.
# url: https://farm.example.org

# A webhook, such as a Slack channel's, to tell of every finished run and fenced device. Such a URL
# is a secret, so give it here and not as a flag.
# announce_url: https://chat.example.org/hooks/KEY

# The pools of a Slurm cluster, from which it starts agents when jobs wait; see slurm.yml.
# slurm: slurm.yml

# With less disk free than this, new runs are refused; with less than half, agents' uploads wait.
min_free: 256M
# If one job's results or artifacts do not fit for this long, its attempt is an infrastructure error.
max_space_wait: 60s

# Retention. Without these keys nothing is ever removed. Runs, failures and rates always stay.
# keep_logs: 90d
# logs_cap: 200G
# keep_artifacts: 30d     # sources and raw reports too
# artifacts_cap: 500G
# keep_passes: 180d       # passed and skipped results
# database_cap: 50G
# keep_audit: 365d
# keep_triggers: 90d      # the record of what each push or schedule led to
# keep_events: 365d       # devices' histories, but for the last event of each
tidy_every: 10m

# Limits, each at its default. docs/security.md says what happens past them.
idle_timeout: 60s        # for a request's headers, and for each 16 KiB of its body
max_connections: 20000
max_waits: 2000          # waiting requests for each token
max_writes: 300000       # submissions and other changes a minute, for each token
max_open_jobs: 1000000   # in runs that are not done
max_open_size: 256M      # of those runs' job files
max_hosts: 20000         # for each enrolment token
max_devices: 200000

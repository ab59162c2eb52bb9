#!/bin/sh
# The last step of 'ci-agent join' on macOS: starts the service, now and at each boot.
set -eu

prefix=$(cd "$(dirname "$0")/../.." && pwd)
plist=/Library/LaunchDaemons/ci-agent.plist
data=/var/lib/ci-farm/agent
log=/var/log/ci-agent.log

if ! id ci-agent >/dev/null 2>&1; then
    echo "ci-agent: there is no user ci-agent; run 'sudo sysadminctl -addUser ci-agent'," \
        "and then run the join command again" >&2
    exit 2
fi

install -d -m 755 "$(dirname "$data")"
install -d -m 700 -o ci-agent "$data"
touch "$log"
chown ci-agent "$log" /etc/ci-farm/enroll.token

[ -e "$plist" ] || install -m 644 "$prefix/share/ci-farm/ci-agent.plist" "$plist"
if launchctl print system/ci-agent >/dev/null 2>&1; then
    launchctl kickstart -k system/ci-agent
else
    launchctl bootstrap system "$plist"
fi
echo "The agent is started. 'ci-farm devices' lists its devices; its log is $log."

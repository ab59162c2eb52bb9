"""task-spooler on a private socket. It serves one host, and keeps nothing on disk."""

from peer import SLOTS, Peer


class TaskSpooler(Peer):
    name, jobs, samples, poll_s = "task-spooler", 300, 20, 0.01

    def start(self):
        self.env.update(TS_SOCKET=str(self.dir / "socket"), TS_SLOTS=str(SLOTS),
                        TMPDIR=str(self.dir), TS_MAXFINISHED="100000")
        self.rows()  # starts its server

    def submit(self, command):
        return self.run("tsp", "/bin/sh", "-c", command).strip()

    def submit_many(self, command, count):
        """Submits from a shell, which avoids Python's overhead as curl does for ci-farm."""
        self.run("sh", "-ec", f'for _ in $(seq {count}); do tsp /bin/sh -c "$0"; done', command)

    def rows(self):
        return [line.split() for line in self.run("tsp", "-l").splitlines()[1:]]

    def idle(self):
        return all(row[1] == "finished" for row in self.rows())

    def succeeded(self):
        return sum(row[1] == "finished" and row[3] == "0" for row in self.rows())

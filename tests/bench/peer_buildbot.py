"""Buildbot: one master on SQLite, and four workers of one build each.

It is tuned in its favour: larger caches, lz4 for logs if that is there, and an idle connection that
keeps SQLite from checkpointing after every query. Debian ships no web interface for it, so an empty
one is registered, which switches on its REST API.
"""

import os
import time

from measuring import Connection
from peer import SLOTS, Peer
from slurm.cluster import free_ports

PYTHON = "/usr/bin/python3"
MASTER = """
import importlib.util, sqlite3, sys
from buildbot.plugins import schedulers, steps, util, worker
names = ["w%d" % i for i in range({slots})]
job = steps.ShellCommand(command=["/bin/sh", "-c", util.Property("cmd")], logEnviron=False,
                         name="job")
c = BuildmasterConfig = dict(
    buildbotNetUsageData=None,
    collapseRequests=False,
    buildbotURL="http://127.0.0.1:{http}/",
    protocols=dict(pb=dict(port="tcp:{pb}:interface=127.0.0.1")),
    www=dict(port="tcp:{http}:interface=127.0.0.1", logfileName=None, avatar_methods=[]),
    db=dict(db_url="sqlite:///state.sqlite"),
    caches=dict(Builds=500, BuildRequests=2000, SourceStamps=2000, ssdicts=2000, objectids=100),
    workers=[worker.Worker(n, "{password}", max_builds=1) for n in names],
    builders=[util.BuilderConfig(name="sh", workernames=names, factory=util.BuildFactory([job]))],
    schedulers=[schedulers.ForceScheduler(name="force", builderNames=["sh"],
                                          properties=[util.StringParameter(name="cmd")])])
if importlib.util.find_spec("lz4"):
    c["logCompressionMethod"] = "lz4"
sys.held_open = sqlite3.connect("{database}", check_same_thread=False)
sys.held_open.execute("pragma journal_mode=wal").fetchall()
sys.held_open.execute("select count(*) from sqlite_master").fetchall()
"""
EMPTY_INTERFACE = """
import os
from twisted.web import static
class App:
    description, version, ui = "empty", "0", True
    static_dir = os.path.dirname(__file__)
    resource = static.Data(b"", "text/plain")
    resource.isLeaf = False
app = App()
"""


class Buildbot(Peer):
    name, jobs, samples, poll_s = "buildbot", 80, 15, 0.2

    def start(self):
        pb, port = free_ports(2)
        self.api = Connection(f"http://127.0.0.1:{port}", prefix="/api/v2/")
        password = os.urandom(12).hex()
        self.logs, self.database = {}, self.dir / "master/state.sqlite"
        self.write("ui/emptyui.py", EMPTY_INTERFACE)
        self.write("ui/index.html", "")
        self.write("ui/emptyui-0.dist-info/METADATA",
                   "Metadata-Version: 2.1\nName: emptyui\nVersion: 0\n")
        self.write("ui/emptyui-0.dist-info/entry_points.txt",
                   "[buildbot.www]\nbase = emptyui:app\n")
        self.env["PYTHONPATH"] = str(self.dir / "ui")
        self.run(PYTHON, "/usr/bin/buildbot", "create-master", "-q", "master")
        self.write("master/master.cfg", MASTER.format(
            slots=SLOTS, pb=pb, http=port, password=password, database=self.database))
        self.server = self.twistd("master")
        self.await_start(lambda: self.get("schedulers"), "the master")
        for name in (f"w{slot}" for slot in range(SLOTS)):
            self.run(PYTHON, "/usr/bin/buildbot-worker", "create-worker", "-q", name,
                     f"127.0.0.1:{pb}", name, password)
            self.workers.append(self.twistd(name))
        self.await_start(
            lambda: sum(bool(worker["connected_to"]) for worker in self.get("workers")) == SLOTS,
            "the workers")

    def twistd(self, name):
        return self.spawn(PYTHON, "-c", "from twisted.scripts.twistd import run; run()",
                          "--nodaemon", "--pidfile=", "-d", self.dir / name,
                          "-y", self.dir / name / "buildbot.tac")

    def get(self, path):
        return next(value for key, value in self.api.get(path).items() if key != "meta")

    def submit(self, command):
        reply = self.api.post("forceschedulers/force", {
            "jsonrpc": "2.0", "id": 1, "method": "force", "params": {"cmd": command}})
        return next(iter(reply["result"][1].values()))

    def idle(self):
        return not self.get("buildrequests?complete=false&limit=1")

    def succeeded(self):
        return len(self.get("builds?results=0"))

    def find_log(self, job):
        for build in self.get(f"builds?buildrequestid={job}")[:1]:
            for step in self.get(f"builds/{build['buildid']}/steps?name=job"):
                for log in self.get(f"steps/{step['stepid']}/logs"):
                    return log
        return None

    def log(self, job):
        log = self.logs[job] = self.logs.get(job) or self.find_log(job)
        chunks = self.get(f"logs/{log['logid']}/contents") if log else []
        return "".join(line[1:] + "\n" for chunk in chunks
                       for line in chunk["content"].splitlines() if line[:1] == "o")

    def stored_lines(self, job):
        """Waits until the database stops changing, since logs are compressed after a step ends."""
        last = None
        while last != (last := self.database.stat().st_mtime_ns):
            time.sleep(1)
        return self.find_log(job)["num_lines"]

    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.database.parent.glob("state.sqlite*"))

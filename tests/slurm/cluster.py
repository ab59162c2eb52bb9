"""A real Slurm cluster of one node, on loopback, run as the current user. It needs no root.

    with Cluster(gpus=2) as cluster:
        cluster.run("srun", "--gres=gpu:1", "printenv", "CUDA_VISIBLE_DEVICES")

`deploy/install-deps.sh slurm` installs what it needs. Slurm resolves no address on a machine whose
only one is 127.0.0.1; there, add another with `ip address add 127.0.0.2/8 dev lo`.
"""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

NODE = "n1"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
TIMEOUT = 60
# Slurm sets no mask for a GPU whose file is not a character device.
DEVICE_FILES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/urandom")
# Slurm listens on the address of the machine's name, so that is made to be localhost.
AS_LOCALHOST = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_HOSTNAME": "localhost"}
EAGER = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1"

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.sock
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=3600
KillWait=5
{settings}
NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs={cpus} {gres}
PartitionName=lab Nodes={node} Default=YES State=UP
"""


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                   for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def name_is_loopback():
    try:
        return socket.gethostbyname(socket.gethostname()).startswith("127.")
    except OSError:
        return False


class Cluster:
    """settings are lines for slurm.conf. Slurm's commands find the cluster through `env`."""

    def __init__(self, cpus=4, gpus=0, settings=EAGER):
        self.cpus, self.gpus, self.settings = cpus, gpus, settings
        self.dir = self.env = None
        self.daemons = {}

    def __enter__(self):
        # munged needs a short path that every user can search, so this is in /tmp.
        self.dir = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        try:
            self.configure()
            self.start("munged", "--foreground", *(
                f"--{flag}={self.dir}/munge.{suffix}" for flag, suffix in (
                    ("socket", "sock"), ("key-file", "key"), ("pid-file", "pid"),
                    ("seed-file", "seed"))))
            self.wait_for((self.dir / "munge.sock").exists, "munged")
            self.start_controller()
            self.start("slurmd", "-D", "-N", NODE)
            self.wait_for(lambda: self.run("sinfo", "-h", "-o%T") == "idle", "the node")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            if "slurmd" in self.daemons:
                self.cancel_all()  # jobs would outlive slurmd
        finally:
            for name in reversed(list(self.daemons)):
                self.stop(name)
            shutil.rmtree(self.dir)

    def configure(self):
        directory = self.dir
        directory.chmod(0o755)
        for name in ("state", "spool"):
            (directory / name).mkdir()
        (directory / "munge.key").touch(0o600)
        (directory / "munge.key").write_bytes(os.urandom(128))
        for index in range(self.gpus):
            (directory / f"gpu{index}").symlink_to(DEVICE_FILES[index])
        (directory / "gres.conf").write_text(
            "".join(f"Name=gpu File={directory}/gpu{index}\n" for index in range(self.gpus)))
        (directory / "slurm.conf").write_text(SLURM_CONF.format(
            directory=directory, ports=free_ports(2), user=pwd.getpwuid(os.getuid()).pw_name,
            node=NODE, cpus=self.cpus, gres=f"Gres=gpu:{self.gpus}" if self.gpus else "",
            settings=self.settings + "\nGresTypes=gpu" * bool(self.gpus)))
        self.env = {"PATH": PATH, "SLURM_CONF": str(directory / "slurm.conf"),
                    **({} if name_is_loopback() else AS_LOCALHOST)}  # srun listens too

    # ---- Daemons ----

    def start(self, name, *flags):
        with (self.dir / f"{name}.log").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [name, *flags], env={**self.env, **AS_LOCALHOST}, cwd=self.dir,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def start_controller(self):
        self.start("slurmctld", "-D")
        self.wait_for(lambda: "is UP" in self.run("scontrol", "ping", check=False), "slurmctld")

    def stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        try:
            daemon.wait(10)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()

    def logs(self):
        return "".join(f"---- {log.name}\n{log.read_text()[-3000:]}"
                       for log in sorted(self.dir.glob("*.log")))

    def wait_for(self, condition, what):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            alive = all(daemon.poll() is None for daemon in self.daemons.values())
            assert alive and time.monotonic() < deadline, f"no sign of {what}\n{self.logs()}"
            time.sleep(0.1)

    # ---- Commands ----

    def run(self, *command, check=True):
        """Returns its standard output, stripped."""
        result = subprocess.run(command, env=self.env, cwd=self.dir, stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, timeout=TIMEOUT)
        assert result.returncode == 0 or not check, f"{command}: {result.stderr}"
        return result.stdout.strip()

    def jobs(self):
        """The state of every job so far, by id."""
        lines = self.run("squeue", "-h", "--states=all", "-o%i %T").splitlines()
        return {int(job): state for job, state in map(str.split, lines)}

    def cancel_all(self):
        self.run("scancel", "--partition=lab")
        self.wait_for(lambda: not self.run("squeue", "-h"), "the end of the jobs")

"""Thousands of simulated agents in one process. They speak the real protocol and run nothing."""

import asyncio
import asyncio.sslproto
import collections
import json
import random
import ssl
import uuid

from fake_fleet import card

KINDS = 12
PROJECTS = 8
JOBS_IN_A_RUN = 20
DEVICES = 4
ADMIN_CONNECTIONS = 128
HEALTH = {"state": "fit", "readings": {"memory_used": 1 << 20, "memory_total": 80 << 30,
                                       "temperature": 50, "processes": 1}}

# asyncio's default buffer of 256 KiB per TLS connection would add up to 2.6 GB.
asyncio.sslproto.SSLProtocol.max_size = 1 << 14


class AttemptRevoked(Exception):
    """The server has revoked the attempt. The agent's next poll counts it as lost."""


def describe_card(kind, slot):
    """Returns a device with all the attributes that ci-agent reports for an NVIDIA card."""
    name, address = f"GPU-{uuid.uuid4()}", f"0000:{slot:02x}:00.0"
    attrs = card(f"model-{kind}", api=["cuda", "opencl"], arch="sm_90", cc="9.0", cuda="12.4",
                 fp64=True, uuid=name, pci=address, opencl_platform="NVIDIA CUDA",
                 opencl_work_group=1024, os="linux", cpu="x86_64", platform="linux-x86_64")
    return {"key": name, "aliases": [address], "slots": 1, "attrs": attrs}


class Client:
    """A minimal keep-alive HTTP client, which connects on demand.

    A library client would use more CPU than the server, which runs on the same cores.
    """

    def __init__(self, fleet, token):
        self.fleet, self.token, self.stream = fleet, token, None

    async def call(self, method, path, body=b"", token=None, attempt_token=None):
        """Returns the reply's JSON. Raises OSError or EOFError if the connection breaks."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = (f"{method} /api/v1{path} HTTP/1.1\r\nHost: farm\r\nContent-Length: {len(body)}\r\n"
                f"Authorization: Bearer {token or self.token}\r\n"
                + (f"CI-Farm-Attempt-Token: {attempt_token}\r\n" if attempt_token else "") + "\r\n")
        try:
            if not self.stream or self.stream[0].at_eof():
                self.close()
                self.stream = await asyncio.open_connection("127.0.0.1", self.fleet.port,
                                                            ssl=self.fleet.tls)
            reader, writer = self.stream
            writer.write(head.encode() + body)
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0])
            reply = await reader.readexactly(length)
        except (OSError, EOFError):
            self.close()
            raise
        if head[9:12] == b"410":
            raise AttemptRevoked(path)
        assert head[9:10] == b"2", f"{path}: {head[:12]} {reply}"
        return json.loads(reply)

    def close(self):
        if self.stream:
            self.stream[1].transport.abort()
        self.stream = None


class Job:
    def __init__(self, agent, assignment):
        self.agent, self.token, self.log_length = agent, assignment["token"], 0
        self.path = f"/agent/attempts/{assignment['attempt_id']}"
        self.entry = {"token": self.token, "state": "running", "device": assignment["device_key"]}

    async def print(self, client, text):
        reply = await client.call("PUT", f"{self.path}/log?offset={self.log_length}", text,
                                  self.agent.client.token, self.token)
        self.log_length = reply["log_length"]

    async def finish(self, client, results=b""):
        self.entry["state"] = "ended"
        outcome = {"ending": "exited", "exit_status": 0, "duration_ms": 1000,
                   "log_length": self.log_length,
                   "report": "complete" if results else "not_expected"}
        await client.call("POST", f"{self.path}/finish", json.dumps(outcome).encode() + b"\n"
                          + results, self.agent.client.token, self.token)
        self.agent.jobs.pop(self.token, None)


class Agent:
    def __init__(self, fleet, number, token):
        self.fleet, self.kind, self.client = fleet, number % KINDS, Client(fleet, token)
        self.devices = [describe_card(self.kind, slot) for slot in range(DEVICES)]
        self.jobs, self.sequence, self.connected, self.known = {}, 0, False, False

    async def poll(self):
        self.sequence += 1
        digest = f"{self.kind:064x}"
        poll = {"start": "1", "sequence": self.sequence, "inventory_digest": digest,
                "held": [job.entry for job in self.jobs.values()],
                "health": {device["key"]: HEALTH for device in self.devices}}
        if not self.known:
            poll["inventory"] = {"devices": self.devices, "problems": []}
        reply = await self.client.call("POST", "/agent/sync", poll)
        self.connected, self.known = True, reply["inventory_digest"] == digest
        listed = {entry["token"]: entry.get("assignment") for entry in reply["attempts"]}
        for job in list(self.jobs.values()):
            if job.token not in listed and job.entry["state"] == "running":
                self.fleet.jobs_lost += 1
                del self.jobs[job.token]
        for token, assignment in listed.items():
            if assignment and token not in self.jobs:
                self.jobs[token] = Job(self, assignment)
                self.fleet.started += 1
                self.fleet.running.put_nowait(self.jobs[token])

    async def keep_polling(self):
        failures = 0
        while True:
            try:
                await self.poll()
                failures = 0
            except (OSError, EOFError):  # it backs off as ci-agent does
                self.connected = False
                await asyncio.sleep(min(0.1 * 2 ** failures, 5) * random.uniform(0.5, 1))
                failures = min(failures + 1, 10)


class SimulatedAgents:
    """The simulated agents. Use it with `async with`, which raises if any of its tasks failed."""

    def __init__(self, url, data):
        self.port, self.tls = int(url.rpartition(":")[2]), None
        if url.startswith("https"):
            self.tls = ssl.create_default_context(cafile=data / "tls.crt")
            self.tls.check_hostname = False
        self.admin, self.enroll_token = ((data / name).read_text().strip()
                                         for name in ("admin.token", "enroll.token"))
        self.agents, self.tasks, self.runs = [], [], collections.Counter()
        self.running = asyncio.Queue()  # jobs, oldest first
        self.started = self.jobs_lost = 0

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for task in self.tasks:
            task.cancel()
        await asyncio.wait(self.tasks)
        for agent in self.agents:
            agent.client.close()
        self.check()

    def spawn(self, coroutine):
        self.tasks.append(asyncio.create_task(coroutine))

    def check(self):
        for task in self.tasks:
            if task.done() and not task.cancelled():
                task.result()

    async def until(self, condition):
        async with asyncio.timeout(300):
            while not condition():
                self.check()
                await asyncio.sleep(0.1)

    async def for_each(self, items, action):
        """Calls action(client, item) for every item, over a limited number of admin connections."""
        async def take(client, left):
            for item in left:
                await action(client, item)
            client.close()
        left = iter(items)
        await asyncio.gather(*(take(Client(self, self.admin), left)
                               for _ in range(ADMIN_CONNECTIONS)))

    async def enroll(self, count):
        async def join(client, number):
            reply = await client.call("POST", "/agent/enrol", {"name": f"sim-{number}"},
                                      self.enroll_token)
            agent = Agent(self, number, reply["token"])
            await agent.poll()
            self.agents.append(agent)
            self.spawn(agent.keep_polling())
        await self.for_each(range(count), join)

    async def submit(self, client, kind, **suite):
        """Submits one run for that kind of device. The projects take turns."""
        self.runs[kind] += 1
        suite = {"run": "pytest", "where": f"model=model-{kind}", "each": "one",
                 "shards": JOBS_IN_A_RUN, **suite}
        await client.call("POST", "/runs", {"project": f"project-{self.runs[kind] % PROJECTS}",
                                            "suites": {"unit": suite}})

    async def fill(self, queued, **suite):
        """Gives every device a job, and queues `queued` more. A tenth of those match no device."""
        per_kind = (len(self.agents) * DEVICES + queued * 0.9) / KINDS / JOBS_IN_A_RUN
        runs = [(kind, suite) for kind in range(KINDS)] * -int(-per_kind // 1)
        runs += [(f"absent-{number % KINDS}", {**suite, "shards": 1})
                 for number in range(queued // 10)]
        await self.for_each(runs, lambda client, run: self.submit(client, run[0], **run[1]))
        await self.until(lambda: self.started >= len(self.agents) * DEVICES)

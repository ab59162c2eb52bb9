"""An agent that runs nothing, for tests of what the server sends."""

import itertools

from lab import wait_for


class ScriptedAgent:
    def __init__(self, lab):
        self.lab, self.sequence, self.held = lab, itertools.count(1), []
        enroll_token = (lab.server.data / "enroll.token").read_text().strip()
        self.token = self.post("enrol", {"name": "scripted"}, enroll_token)["token"]

    def post(self, route, body, token):
        reply = self.lab.http("POST", f"/api/v1/agent/{route}", body, token=token)
        assert reply.status in (200, 201), reply.body
        return reply.json

    def poll(self, **more):
        host = {"key": "host", "slots": 100, "attrs": {"type": "host", "model": "scripted"}}
        state = self.post("sync", {
            "start": "1", "sequence": next(self.sequence), "held": self.held,
            "inventory_digest": "0" * 64, "inventory": {"devices": [host]}, **more}, self.token)
        new = [entry for entry in state["attempts"] if "assignment" in entry]
        self.held += [{"token": e["token"], "state": "running", "device": "host"} for e in new]
        return [entry["assignment"] for entry in new]

    def report_health(self, state, reason=None):
        """Reports it as a restarted agent, since a first poll is answered immediately."""
        self.poll(start=f"start {next(self.sequence)}",
                  health={"host": {"state": state, "reason": reason}})

    def take(self):
        """Returns the next assignments."""
        return wait_for(self.poll, "an assignment")

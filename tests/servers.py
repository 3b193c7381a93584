"""A real ``ftrl serve`` on a free port of loopback, for the tests that talk to one."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import time

from helpers import PROGRAM
from prometheus_client.parser import text_string_to_metric_families

TOKEN = "s3cret"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def eventually(condition, seconds=300):
    """Wait for a condition to hold, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


class Server:
    def __init__(self, process, log):
        self.process, self.log = process, log
        eventually(lambda: "Serving" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        self.port = int(re.search(r"127.0.0.1:(\d+)", log.read_text())[1])

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, path, body=None, headers=None):
        """Return the status and the reply. A dict is sent as JSON."""
        body = json.dumps(body) if isinstance(body, dict) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            reply = connection.getresponse()
            is_json = reply.getheader("content-type") == "application/json"
            return reply.status, (json.loads if is_json else bytes.decode)(reply.read())

    def predict(self, rows, **more):
        status, reply = self.ask("/predict", {"rows": rows, **more})
        assert status == 200, reply
        return reply["predictions"]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return next(s.value for s in samples if (s.name, s.labels) == (name, labels))

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@contextlib.contextmanager
def serving(model, *options):
    log = model.with_suffix(".log")
    with log.open("w") as file:
        process = subprocess.Popen(
            [*PROGRAM, "serve", model, "--port", "0", *map(str, options)],
            stderr=file,
            env=os.environ | {"FTRL_TOKEN": TOKEN},
            start_new_session=True,
        )
    try:
        yield Server(process, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

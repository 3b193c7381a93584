"""``ftrl serve`` under ``wrk``, against FastAPI calling Vowpal Wabbit's binding.

    python benchmarks/serving.py [--seconds 2] [--turns 3]
    python benchmarks/serving.py --soak 600 [--pause MS]

Each server is one process on loopback. The soak replaces the model every few seconds under load,
and fails if a request is lost or memory grows.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import psutil
from timing import print_table

CONTEXT = {"user": 50_000, "site": 2_000, "city": 500, "device": 8, "hour": 24}  # and their levels
CANDIDATE = {"ad": 20_000, "campaign": 1_000, "advertiser": 200, "format": 6}
PEER = "FastAPI and VW"
_SWAP_SECONDS = 3
_REPORT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [==[%s]==]
function done(summary, latency)
  local e = summary.errors
  print("done", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    latency.max, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def simulate(count, seed, wavy=False):
    """Return rows of nine categories, whose level k has a chance near 1/k, and their clicks.

    Two columns interact. With ``wavy`` three more do, in a way that only trees follow.
    """
    rng, columns, effects = np.random.default_rng(seed), {}, {}
    for name, levels in (CONTEXT | CANDIDATE).items():
        drawn = (levels ** rng.random(count)).astype(int)
        columns[name] = [f"{name[0]}{level}" for level in drawn.tolist()]
        effects[name] = np.random.default_rng(levels).normal(size=levels)[drawn]
    score = 0.4 * sum(effects.values()) + 0.6 * effects["device"] * effects["format"] - 1
    score += 2 * wavy * np.sin(effects["hour"] + effects["city"] + effects["advertiser"])
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return rows, rng.random(count) < 1 / (1 + np.exp(-score))


def vw_text(values):
    return " ".join([f"{name}={value}" for name, value in values.items()])


def peer(bare=False):
    """FastAPI as its manual has it, with a schema; or ``bare``, with orjson and no checks."""
    import orjson
    from fastapi import FastAPI, Request, Response
    from pydantic import BaseModel
    from vowpalwabbit import Workspace

    app, vw = FastAPI(), Workspace(f"-i {os.environ['VW_MODEL']} -t --quiet")

    class Message(BaseModel):
        rows: list[dict[str, str]]
        context: dict[str, str] = {}

    def answer(rows, context):
        shared = f"| {vw_text(context)} "
        return {"predictions": [vw.predict(shared + vw_text(row)) for row in rows]}

    async def checked(message: Message) -> dict[str, list[float]]:
        return answer(message.rows, message.context)

    async def unchecked(request: Request):
        return Response(orjson.dumps(answer(**orjson.loads(await request.body()))))

    app.post("/predict")(unchecked if bare else checked)
    return app


def bare_peer():
    return peer(bare=True)


def train_peer(rows, clicks, path):
    from vowpalwabbit import Workspace

    vw = Workspace(f"--ftrl --loss_function logistic --link logistic -b 22 -f {path} --quiet")
    for row, click in zip(rows, clicks, strict=True):
        vw.learn(f"{1 if click else -1} | {vw_text(row)}")
    vw.finish()


def request_of(count):
    rows, _ = simulate(count, seed=2)
    candidates = [{name: row[name] for name in CANDIDATE} for row in rows]
    return json.dumps({"context": {name: rows[0][name] for name in CONTEXT}, "rows": candidates})


@contextlib.contextmanager
def running(*command):
    """Start a server on a free port, and yield its process and address once it predicts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", *command, "--port", port]
    headers = {"Content-Type": "application/json"}
    asking = urllib.request.Request(f"{url}/predict", request_of(3).encode(), headers)
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None, f"{command} failed"
                with contextlib.suppress(OSError):
                    reply = urllib.request.urlopen(asking)
                    assert len(json.load(reply)["predictions"]) == 3
                    break
                time.sleep(0.2)
            yield psutil.Process(server.pid), url
        finally:
            server.terminate()


def start_wrk(folder, url, rows, seconds, connections=8, pause=0):
    delay = f"function delay() return {pause} end" * bool(pause)
    (script := folder / f"{rows}.lua").write_text(_REPORT % request_of(rows) + delay)
    options = f"-t1 -c{connections} -d{seconds}s --timeout 10s -s".split()
    return subprocess.Popen(["wrk", *options, script, f"{url}/predict"], stdout=subprocess.PIPE)


def results_of(wrk):
    """Return the requests, their rate, the median, 99th and worst milliseconds, and failures."""
    requests, microseconds, *latencies, failed = map(float, wrk.communicate()[0].split()[-6:])
    return requests, requests / microseconds * 1e6, *(each / 1e3 for each in latencies), failed


def family(server):
    return [server, *server.children()]


def described(model):
    added, features = model.describe(0)["added"], f"{model.feature_count:,} features"
    factors = "factors" if added.get("factors") else "no factors"
    return f"{features}, {added.get('trees', 0)} trees and {factors}"


def swaps_of(url):
    page = urllib.request.urlopen(f"{url}/metrics").read().decode()
    return float(re.search(r"^ftrl_swaps_total (.*)", page, re.M)[1])


def race(folder, rows, clicks, seconds, turns):
    import ftrl

    ftrl.train(rows, clicks, learner="proximal").save(folder / "linear.ftrl")
    (default := ftrl.train(rows, clicks)).save(folder / "default.ftrl")
    (wooded := ftrl.train(rows, simulate(len(rows), 1, wavy=True)[1])).save(folder / "trees.ftrl")
    print(f"Default: {described(default)}\nDefault, with trees: {described(wooded)}\n")
    train_peer(rows, clicks, folder / "model.vw")
    os.environ["VW_MODEL"] = str(folder / "model.vw")
    options = [
        "--factory",
        "--no-access-log",
        "--loop",
        "uvloop",
        "--http",
        "httptools",
        "--app-dir",
    ]
    commands = {
        PEER: ["uvicorn", "serving:peer", *options, Path(__file__).parent],
        f"{PEER}, bare": ["uvicorn", "serving:bare_peer", *options, Path(__file__).parent],
        "ftrl, linear": ["ftrl", "serve", folder / "linear.ftrl"],
        "ftrl, default": ["ftrl", "serve", folder / "default.ftrl"],
        "ftrl, default, with trees": ["ftrl", "serve", folder / "trees.ftrl"],
    }
    table = []
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(running(*words)) for name, words in commands.items()}
        for count in (1, 200):
            runs = {name: [] for name in servers}
            for name, (server, url) in [*servers.items()] * turns:
                before = sum(sum(each.cpu_times()[:2]) for each in family(server))
                requests, *figures, _, failed = results_of(start_wrk(folder, url, count, seconds))
                cpu = sum(sum(each.cpu_times()[:2]) for each in family(server)) - before
                assert not failed, f"{failed:.0f} requests to {name} failed"
                runs[name].append([*figures, cpu / requests * 1e6])
            medians = {name: np.median(figures, axis=0).tolist() for name, figures in runs.items()}
            for name, (rate, *rest) in medians.items():
                table.append([count, name, f"{rate:,.0f}", rate / medians[PEER][0], *rest])
    header = ["Rows", "Server", "Requests a second", "Ratio", "Median ms", "99th percentile ms"]
    print_table([*header, "CPU µs a request"], table)


def soak(folder, rows, clicks, seconds, pause):
    import ftrl

    live, versions = folder / "live.ftrl", [folder / "a.ftrl", folder / "b.ftrl"]
    (model := ftrl.train(rows, clicks)).save(versions[0])
    ftrl.train(rows[::2], clicks[::2]).save(versions[1])
    print(f"The model has {described(model)}.\n")
    shutil.copy(versions[0], live)
    with running("ftrl", "serve", live) as (server, url):
        loads = {count: start_wrk(folder, url, count, seconds, 4, pause) for count in (1, 200)}
        memory = []
        while loads[1].poll() is None:
            Path(shutil.copy(versions[1 - len(memory) % 2], folder / "next")).replace(live)
            for _ in range(5):
                time.sleep(_SWAP_SECONDS)
                if swaps_of(url) > len(memory):
                    break
            memory.append(sum(each.memory_info().rss for each in family(server)) / 1e6)
        results, swaps = {count: results_of(wrk) for count, wrk in loads.items()}, swaps_of(url)
    header = ["Rows", "Requests", "A second", "Median ms", "99th percentile ms", "Worst ms"]
    table = [[n, f"{r[0]:,.0f}", f"{r[1]:,.0f}", *r[2:]] for n, r in results.items()]
    print_table([*header, "Failed"], table)
    quarters = list(map(statistics.median, np.array_split(memory, 4)))
    print(f"\n{swaps:.0f} swaps. MB in each quarter:", *(f"{each:.0f}" for each in quarters))
    assert swaps == len(memory) and not any(r[-1] for r in results.values())
    assert quarters[3] < 1.05 * quarters[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="of each turn")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--rows", type=int, default=100_000, help="to train on")
    parser.add_argument("--soak", type=int, metavar="SECONDS", help="from 12 to 3600")
    parser.add_argument("--pause", type=int, default=0, help="ms between a connection's requests")
    options = parser.parse_args()
    if options.soak is not None and not 4 * _SWAP_SECONDS <= options.soak <= 3600:
        parser.error("--soak must be from 12 to 3600 seconds")
    with tempfile.TemporaryDirectory() as name:
        data = Path(name), *simulate(options.rows, seed=1)
        if options.soak:
            soak(*data, options.soak, options.pause)
        else:
            race(*data, options.seconds, options.turns)


if __name__ == "__main__":
    main()

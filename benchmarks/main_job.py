"""The main jobs, side by side with Vowpal Wabbit, datatable, scikit-learn and River.

python benchmarks/main_job.py [--rows N] [--folder DIR] [--avx2] [--floor FILE.c] [JOB ...]

A ratio is the peer's best turn over our median one. With --avx2, each of our jobs is also run
with Numba held to that instruction set.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import click_log
from timing import AVX2, print_table, turns

FTRL = [sys.executable, "-m", "ftrl"]
RATES = ["--alpha", "0.1", "--beta", "1", "--l1", "0", "--l2", "1"]
PLAIN = ["--cross", "none", "--passes", "1"]
VW = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
VW_RATES = ["--ftrl", "--ftrl_alpha", "0.1", "--ftrl_beta", "1", "--l2", "1", "-b", "22"]
VW_RATES += ["--loss_function", "logistic"]
DATATABLE = """
import pickle, sys
import datatable as dt
from datatable.models import Ftrl
table = dt.fread(sys.argv[1], columns={"click": dt.bool8})
model = Ftrl(alpha=0.1, beta=1, lambda1=0, lambda2=1, nbins=2**22)
model.fit(table[:, 1:], table[:, 0])
pickle.dump(model, open(sys.argv[2], "wb"))
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Runs a command, and writes the CPU seconds of each kernel, and of reading and saving.
PROFILE = """
import collections, json, sys, time
import ftrl.cli, ftrl.io.files.streams as streams, ftrl.model.training.job as job
from ftrl._native.compile import Kernel
spent = collections.Counter()
def watch(owner, attribute, name):
    function = getattr(owner, attribute)
    def timed(*given):
        began = time.process_time()
        result = function(*given)
        spent[name or given[0].__name__] += time.process_time() - began
        return result
    setattr(owner, attribute, timed)
watch(Kernel, "__call__", "")
watch(streams._Tap, "readinto", "read")
watch(job, "write_file", "save")
ftrl.cli.run(sys.argv[2:])
json.dump({**spent, "in all": time.process_time()}, open(sys.argv[1], "w"))
"""
# The functions that make up each stage. The first four are the floor's too.
STAGES = {
    "read": ["read"],
    "parse": ["_split", "convert_batch", "apply_views"],
    "look up": ["index_rows", "fill_table"],
    "learn": ["_learn"],
    "metrics": ["_add"],
    "save": ["save"],
}


def process(*command, env=None):
    """Return a function that runs a whole process, and returns what it printed."""

    def run():
        words, variables = list(map(str, command)), os.environ | (env or {})
        child = subprocess.run(words, capture_output=True, text=True, env=variables)
        assert child.returncode == 0, child.stderr
        return child.stdout

    def prepare():
        """Bring its files into the system's cache, so that no contestant waits for the disk."""
        for path in filter(lambda word: isinstance(word, Path) and word.is_file(), command):
            with open(path, "rb") as file:
                while file.read(1 << 20):
                    pass

    run.prepare = prepare
    return run


class Bench:
    """Each job yields rows of the table: ours and the peer's seconds, by instruction set."""

    def __init__(self, options):
        self.folder, self.rows, self.floor = options.folder, options.rows, options.floor
        self.modes = [{}, AVX2] if options.avx2 else [{}]

    def log(self, name):
        return click_log.write_log(self.folder, self.rows, name)

    def train(self, path, *options, model="m.ftrl", label="click"):
        return ["train", path, "--label", label, "-o", self.folder / model, *options]

    def vw(self, path, *options):
        return process(*VW, *VW_RATES, "-d", path, "-f", self.folder / "m.vw", *options)

    def contest(self, ours, peers):
        """Race commands of ours against a process, and the first of them against any others."""
        runs = {
            (job, mode): process(*FTRL, *words, env=env)
            for job, words in ours.items()
            for mode, env in enumerate(self.modes)
        }
        for run in runs.values():  # to compile
            run()
        seconds = turns(runs | peers)
        for number, peer in enumerate(peers):
            for job in list(ours)[: 1 if number else None]:
                times = [median(seconds[job, mode]) for mode in range(len(self.modes))]
                yield row(job, peer, [(t, min(seconds[peer])) for t in times])

    def in_process(self, job):
        """Run a function of `in_memory`, in a process for each instruction set."""
        script = Path(__file__).with_name("in_memory.py")
        found = [json.loads(process(sys.executable, script, job, env=e)()) for e in self.modes]
        for results in zip(*found, strict=True):
            name, peer, *_ = results[0]
            yield row(name, peer, [result[2:] for result in results])


def row(job, peer, pairs):
    ratios = [f"{theirs / ours:.1f}" for ours, theirs in pairs]
    return [job, f"{pairs[0][0]:.3g}", peer, f"{pairs[0][1]:.3g}", *ratios]


def on_log(name, bench):
    log, folder = bench.log(name), bench.folder
    ours = {
        f"{name}: Proximal, CSV": bench.train(log["csv"], *RATES),
        f"{name}: Proximal, VW text": bench.train(log["vw"], *RATES, model="other.ftrl"),
        f"{name}: Proximal, Parquet": bench.train(log["parquet"], *RATES, model="other.ftrl"),
        f"{name}: the default, CSV": bench.train(log["csv"], model="other.ftrl"),
    }
    peers = {"VW": bench.vw(log["vw"])}
    if name == "steep":
        peers["datatable"] = process(sys.executable, "-c", DATATABLE, log["csv"], folder / "m.dt")
    yield from bench.contest(ours, peers)
    predict = ["predict", folder / "m.ftrl", log["csv"], "-o", folder / "p.csv"]
    frozen = ["-t", "-i", folder / "m.vw", "--link", "logistic", "-p", folder / "p.txt"]
    peers = {"VW": process(*VW, "-d", log["vw"], *frozen)}
    yield from bench.contest({f"{name}: predict, CSV": predict}, peers)


def pairs(bench):
    log = bench.log("steep")
    crosses = [f"--cross={a}:{b}" for a, b in itertools.combinations(click_log.CROSSED, 2)]
    quadratic = [f"-q{a}{b}" for a, b in itertools.combinations("abcdefghij", 2)]
    ours = {"steep: Proximal, 45 pairs": bench.train(log["csv"], *RATES, *crosses)}
    yield from bench.contest(ours, {"VW": bench.vw(log["pairs.vw"], *quadratic)})


def shapes(bench):
    import corners

    for shape in "numbers", "text", "classes", "wide":
        csv, vw = corners.write_shape(bench.folder, shape)
        ours = {f"{shape}: no crosses or trees": bench.train(csv, *PLAIN, label="y")}
        yield from bench.contest(ours, {"VW": bench.vw(vw, *corners.VW_OPTIONS.get(shape, []))})


def stages(bench):
    """Print the CPU seconds of each stage on one thread, beside those of a yardstick in C."""
    table, profile = [], bench.folder / "profile"
    for name, (mode, env) in itertools.product(["flat", "steep"], enumerate(bench.modes)):
        csv, label = bench.log(name)["csv"], name + ", AVX2" * mode
        words = bench.train(csv, *RATES, "--threads", 1)
        run, runs = process(sys.executable, "-c", PROFILE, profile, *words, env=env), []
        for _ in range(3):
            run()
            runs.append(json.loads(profile.read_text()))
        spent = sorted(runs, key=lambda run: run["in all"])[1]
        own, total = [sum(map(spent.__getitem__, n)) for n in STAGES.values()], spent["in all"]
        table.append([f"{label}: ftrl", *own, total - sum(own), total])
        if bench.floor:
            target = "x86-64-v3" if mode else "native"
            flags = ["-O3", "-ffast-math", f"-DCOLUMNS={len(click_log.LOGS[name][0])}"]
            program = bench.folder / "floor"
            process("cc", *flags, f"-march={target}", bench.floor, "-o", program, "-lm")()
            runs = [re.findall(r"\d+\.\d+", process(program, csv)())[1:] for _ in range(3)]
            *own, total = sorted(([*map(float, run)] for run in runs), key=lambda r: r[-1])[1]
            table.append([f"{label}: the floor", *own, "", "", "", total])
    rounded = [[f"{c:.2f}" if isinstance(c, float) else c for c in line] for line in table]
    print_table(["CPU seconds", *STAGES, "the rest", "in all"], rounded)
    return []


def start(bench):
    """Print what a small job takes, and the memory of a large one."""
    examples, model = Path(__file__).parents[1] / "examples", bench.folder / "m.ftrl"
    train = [*FTRL, *bench.train(examples / "clicks.csv")]
    predict = [*FTRL, "predict", model, examples / "tomorrow.csv", "-o", bench.folder / "p.csv"]
    with tempfile.TemporaryDirectory() as cache:
        steps = [process(*words, env={"FTRL_CACHE_DIR": cache}) for words in (train, predict)]
        first = turns({"The first train and predict": lambda: [step() for step in steps]}, 1)
        later = {"train, later": steps[0], "predict, later": steps[1]}
        seconds = first | turns(later | {"--help": process(*FTRL, "--help")}, 5)
    table = [[job, f"{median(times):.2f}", ""] for job, times in seconds.items()]
    for copies in 1, 10:
        # A child's peak starts from its parent's size, so a small process stands between.
        words = "train", bench.log("steep")["csv"], "--label", "click", "--passes", copies
        began = time.perf_counter()
        peak = int(process(sys.executable, "-c", PEAK, *FTRL, *words, *RATES)()) >> 10
        table.append([f"steep, --passes {copies}", f"{time.perf_counter() - began:.1f}", peak])
    print_table(["Job", "Seconds", "Peak MB"], table)
    return []


JOBS = {
    **{name: partial(on_log, name) for name in click_log.LOGS},
    "pairs": pairs,
    "shapes": shapes,
    **{job: partial(Bench.in_process, job=job) for job in ("matrix", "single", "candidates")},
    "stages": stages,
    "start": start,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "ftrl-bench"))
    parser.add_argument("--avx2", action="store_true", help="also run with AVX2 and no more")
    parser.add_argument("--floor", type=Path, help="the source of a yardstick, for `stages`")
    options = parser.parse_args()
    bench = Bench(options)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # so that no contestant compiles it each turn
    if rows := [line for job in options.jobs or JOBS for line in JOBS[job](bench)]:
        ratios = ["Ratio", "With AVX2"][: len(bench.modes)]
        print_table(["Job", "Seconds", "Peer", "Peer's seconds", *ratios], rows)

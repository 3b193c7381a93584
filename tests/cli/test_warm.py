"""``ftrl warm``, and the note on compiling."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import program

EXAMPLES = Path(__file__).parents[2] / "examples"
# Loaded or compiled, a loop that the jobs of `warm` did not reach would ask the cache.
AFTER_WARM = f"""
import ftrl, ftrl.cli, ftrl._native.cache as cache, pandas as pd
asked, whole = set(), cache._whole
cache._whole = lambda path: asked.add(path.name) or whole(path)
assert ftrl.cli.run(["warm"]) == 0
cache._whole = lambda path: (path.name in asked or print("missed", path.name), whole(path))[1]
clicks, tomorrow = {str(EXAMPLES / "clicks.csv")!r}, {str(EXAMPLES / "tomorrow.csv")!r}
for learner in "adaptive", "proximal":
    for command in [
        ["train", clicks, "--label", "click", "--learner", learner, "-o", "old"],
        ["train", tomorrow, "--resume", "old", "-o", "new"],
        ["predict", "new", tomorrow, "-o", "p.csv"],
        ["evaluate", "new", tomorrow],
        ["inspect", "new"],
        ["explain", "new", tomorrow, "--row", "1"],
        ["diff", "old", "new", tomorrow, "-o", "d.csv"],
    ]:
        assert ftrl.cli.run(command) == 0
    table, model = pd.read_csv(tomorrow), ftrl.load("new")
    model.predict(table), model.predict_one(row := table.to_dict("records")[0])
    model.learn_one(row)
"""


@pytest.mark.slow
def test_after_warm_a_days_work_needs_no_other_loop(tmp_path):
    command = [sys.executable, "-c", AFTER_WARM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stdout.splitlines() if line.startswith("missed")] == []


def test_warming_a_cache_that_cannot_be_written_is_an_error():
    result = program("warm", env=os.environ | {"FTRL_CACHE_DIR": os.path.join(os.devnull, "c")})
    assert result.status == 1 and "Set FTRL_CACHE_DIR" in result.err


def test_a_command_says_once_that_it_compiles_and_then_no_more(tmp_path):
    script = """
import ftrl.cli
from ftrl.io.cells.text import count_bytes, padded
ftrl.cli.run = lambda: sum(count_bytes(padded(), 0, bytes) for bytes in [(1,), (1, 2)])
ftrl.cli.main()
"""
    options = {"env": os.environ | {"FTRL_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    runs = [subprocess.run([sys.executable, "-c", script], check=True, **options) for _ in range(2)]
    assert [run.stderr.count(b"Compiling") for run in runs] == [1, 0]

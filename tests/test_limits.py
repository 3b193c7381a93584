"""Input that is damaged, or past a limit."""

import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import program, write


def test_fuzzing_with_bounds_checks():
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), "100"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    )
    assert done.returncode == 0, done.stderr
    refused_models, trained_models, learned_dicts = map(int, done.stdout.split())
    assert 50 < refused_models < 500
    assert 250 < trained_models < 500
    assert 20 < learned_dicts < 300


HUGE = {
    "endless line": ("t.csv.gz", lambda: gzip.compress(b"x" * (1 << 20)) * 3000, "no line ends"),
    "endless row": (
        "t.vw.gz",
        lambda: gzip.compress(b"1 | a\n") + gzip.compress(b"x" * (1 << 20)) * 3000,
        "longer than 64 MB",
    ),
    "columns": ("t.csv", lambda: "y" + "," * 30_000_000 + "\n1\n", "the limit is 100,000"),
    "short rows": (
        "t.csv",
        lambda: "y," + ",".join(f"c{i}" for i in range(9000)) + "\n" + "1\n" * 10**6,
        "line 2: the row has 1 cells",
    ),
    "crossed features": (
        "t.vw",
        lambda: "1 |a " + " ".join(map(str, range(100_000))),
        "Cross smaller namespaces",
    ),
    "namespaces": (
        "t.vw",
        lambda: "1 " + " ".join(f"|n{i} x" for i in range(20_000)),
        "10,000 namespaces",
    ),
    "classes": (
        "t.csv",
        lambda: "a,y\n" + "".join(f"x,k{i // 3}\n" for i in range(9000)),
        "nor room for it",
    ),
}


@pytest.mark.parametrize("kind", HUGE)
def test_input_past_a_limit_is_refused_within_3_gb(tmp_path, kind):
    name, contents, message = HUGE[kind]
    result = program(
        *(
            "train",
            write(tmp_path / name, contents()),
            "--label",
            "y",
            "--alpha",
            1,
            "--threads",
            2,
        ),
        *["--cross", "a:a"] * (kind == "crossed features"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    assert (result.status, result.err.count("\n")) == (1, 1), result.err
    assert message in result.err

"""Pipes, signals, full disks and other things that happen to a whole process."""

import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import PROGRAM, cli, clicks, csv_text, program, same_bits, write

import ftrl

ROWS = clicks(2000)
TRAIN = ["train", "clicks.csv", "--label", "y", "--learner", "proximal"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "clicks.csv", csv_text(ROWS))
    ftrl.train("clicks.csv", label="y", learner="proximal", output="m")
    return tmp_path


def start(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([*PROGRAM, *map(str, arguments)], text=True, **pipes | options)
    watchdog = threading.Timer(200, process.kill)
    watchdog.daemon = True
    watchdog.start()
    return process


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_help_and_import_load_no_heavy_library():
    script = "import sys, ftrl.cli; ftrl.cli.run(['--help']); print(sorted(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "Usage" in loaded
    assert not any(f"'{name}'" in loaded for name in ("numpy", "numba", "pyarrow", "rich"))


def test_standard_input_gives_the_model_of_the_file():
    assert program("train", "-", *TRAIN[2:], "-o", "piped", input=csv_text(ROWS)).status == 0
    assert same_bits(ftrl.load("piped"), ftrl.load("m"))


@pytest.mark.parametrize(
    ("arguments", "header", "row"),
    [
        (["predict", "m", "-"], "city,user,price,member\n", "Oslo,1,2.5,true\n"),
        (["predict", "m", "-"], "", '{"city": "Oslo"}\n'),
        (["train", "-", "--label", "y", "--alpha", 1, "--predictions", "-"], "a,y\n", "x,1\n"),
        (["train", "-", "--format", "vw", "--alpha", 1, "--predictions", "-"], "", "1 | a\n"),
    ],
)
def test_a_prediction_does_not_wait_for_later_rows(arguments, header, row):
    with start(*arguments) as process:
        for text in (header + row, row, row):
            process.stdin.write(text)
            process.stdin.flush()
            line = process.stdout.readline()
            assert 0 < float(process.stdout.readline() if line == "prediction\n" else line) < 1
        process.stdin.close()
        assert process.wait() == 0


def test_a_closed_pipe_ends_quietly():
    with start("predict", "m", *["clicks.csv"] * 200) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_pickle_predicts_the_same_bits_in_a_new_process():
    model = ftrl.train(ROWS, label="y", learner="proximal", cross="city:user")
    script = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict('clicks.csv').tolist())"
    )
    for seed in "12":
        done = subprocess.run(
            [sys.executable, "-c", script],
            input=pickle.dumps(model),
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        assert done.stdout.decode().strip() == str(model.predict(ROWS).tolist())


def test_an_interrupt_keeps_the_old_model():
    old = Path("m").read_bytes()
    with start(*TRAIN, "--passes", 10**6, "-o", "m", "--checkpoint", 0) as process:
        wait_for(Path("m.checkpoint").exists, process)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert "Traceback" not in process.stderr.read()
    assert Path("m").read_bytes() == old


@pytest.mark.parametrize(
    "options", [{"learner": "proximal"}, {"learner": "adaptive", "shuffle": True}]
)
def test_a_killed_run_resumes_from_its_checkpoint_to_the_same_bits(options):
    flags = ["--learner", options["learner"], *["--shuffle"] * ("shuffle" in options)]
    with start(*TRAIN[:4], *flags, "--passes", 150, "-o", "long", "--checkpoint", 0) as process:
        wait_for(Path("long.checkpoint").exists, process)
        process.kill()
    assert 0 < ftrl.load("long.checkpoint").rows < 150 * len(ROWS)
    with pytest.raises(ftrl.FtrlError, match="same, unchanged files"):
        ftrl.train(write(Path("other.csv"), csv_text(ROWS[1:])), resume="long.checkpoint")
    resumed = ftrl.train("clicks.csv", resume="long.checkpoint", output="long")
    assert same_bits(resumed, ftrl.train("clicks.csv", label="y", passes=150, **options))
    assert not Path("long.checkpoint").exists()


WRITES = {
    "model": [*TRAIN, "-o", "out"],
    "progressive predictions": [*TRAIN, "--predictions", "out"],
    "predictions": ["predict", "m", "clicks.csv", "-o", "out"],
    "weights": ["export", "m", "-o", "out"],
    "merged model": ["merge", "m", "m", "-o", "out"],
    "influences": ["explain", "m", "-o", "out"],
    "diff": ["diff", "m", "m", "clicks.csv", "-o", "out"],
    "report": ["report", "m", "-o", "out"],
    "blend": ["blend", "clicks.csv", "--label", "y", "-o", "out"],
    "coefficients": [*TRAIN[:4], "--learner", "ridge", "--every", 100, "--coefficients", "out"],
}


TABLES = [kind for kind in WRITES if "model" not in kind and kind != "report"]


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_written_in_the_format_of_its_name(kind):
    for name in "out", "out.tsv.gz", "out.parquet":
        assert cli(*WRITES[kind][:-1], name).status == 0
    expected = pd.read_csv("out", dtype={"member": str})
    assert len(expected)
    assert expected.equals(pd.read_csv("out.tsv.gz", sep="\t", dtype={"member": str}))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, rtol=1e-12, atol=1e-15)
    result = cli(*WRITES[kind][:-1], "out.jsonl")
    assert (result.status, Path("out.jsonl").exists()) == (1, False)
    assert "end its name with .csv" in result.err


@pytest.mark.parametrize("kind", [*WRITES, "Parquet"])
def test_a_full_disk_leaves_the_old_file(folder, kind):
    command = WRITES.get(kind) or [*WRITES["predictions"][:-1], "out.parquet"]
    assert (first := program(*command)).status == 0
    old = Path(command[-1]).read_bytes()
    result = program(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    )
    assert result.status == 1
    *notes, error = result.err.splitlines()
    assert error.startswith("Error: cannot write out")
    assert set(notes) <= set(first.err.splitlines())
    assert Path(command[-1]).read_bytes() == old
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("kind", WRITES)
def test_a_kill_during_a_write_leaves_the_old_file(kind):
    Path("out").write_text("old")
    script = "import os, ftrl.cli; os.fsync = lambda _: os.kill(os.getpid(), 9); ftrl.cli.main()"
    assert subprocess.run([sys.executable, "-c", script, *map(str, WRITES[kind])]).returncode == -9
    assert Path("out").read_text() == "old"


def test_two_processes_saving_one_model_leave_one_of_theirs():
    script = "import sys, ftrl\nfor _ in range(200): ftrl.Model(alpha=float(sys.argv[1])).save('m')"
    savers = [subprocess.Popen([sys.executable, "-c", script, alpha]) for alpha in ("0.2", "0.3")]
    while any(saver.poll() is None for saver in savers):
        assert ftrl.load("m").settings.learner.alpha in (0.1, 0.2, 0.3)
    assert [saver.returncode for saver in savers] == [0, 0]


def test_kernels_are_cached_across_processes_and_run_where_nothing_is_writable(folder):
    script = (
        "import sys; from ftrl.io.cells.text import count_bytes as kernel, padded\n"
        "print(kernel(padded(b'aba'), 3, (97,)), int('numba' not in sys.modules))"
    )

    def run(**environment):
        command = [sys.executable, "-c", script]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | environment
        ).stdout

    assert [run(FTRL_CACHE_DIR=str(folder / "cache")) for _ in range(2)] == ["2 0\n", "2 1\n"]
    assert [run(FTRL_CACHE_DIR="/dev/null/cache") for _ in range(2)] == ["2 0\n", "2 0\n"]


def test_a_read_only_install_with_no_home_trains_and_writes_only_its_model(
    folder, tmp_path_factory
):
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(Path(ftrl.__file__).parent, site / "ftrl")
    installed = sorted(site.rglob("*"))
    for path in [*installed, site]:
        path.chmod(0o555)
    kept = {k: v for k, v in os.environ.items() if k not in ("FTRL_CACHE_DIR", "XDG_CACHE_HOME")}
    changed = {"HOME": "/dev/null", "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        result = program(*TRAIN, "-o", "out", env=kept | changed)
    finally:
        for path in [site, *installed]:
            path.chmod(0o755)
    assert result.status == 0, result.err
    assert same_bits(ftrl.load("out"), ftrl.load("m"))
    assert sorted(site.rglob("*")) == installed  # the modes alone would not stop a superuser

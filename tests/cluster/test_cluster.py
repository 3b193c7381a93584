"""Training and prediction on a real cluster of separate processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import cli, write
from numpy.testing import assert_allclose

import ftrl
from ftrl import FtrlError
from ftrl.cluster.connection import connected


@pytest.fixture(scope="module")
def client():
    with connected(2, None, None) as cluster:
        yield cluster.client


def simulated(rows, seed):
    rng = np.random.default_rng(seed)
    site, x = rng.zipf(1.5, rows) % 200, rng.normal(size=rows)
    score = np.sin(site) + x
    return pd.DataFrame({
        "id": [f"r{i}" for i in range(rows)],
        "site": [f"s{s}" for s in site],
        "x": x,
        "click": (score + rng.logistic(size=rows) > 1).astype(int),
        "amount": 100 + 5 * score + rng.normal(size=rows),
        "kind": np.array(["low", "mid", "top"])[np.digitize(score + rng.normal(size=rows), [0, 1])],
    })  # fmt: skip


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "log.csv"
    simulated(6000, 0).to_csv(path, index=False)
    return path


TEST = simulated(4000, 1)


def roles(label):
    return {"label": label, "id": "id", "ignore": sorted({"click", "amount", "kind"} - {label})}


def test_ridge_is_exact_over_mixed_files_and_a_resume(client, log, tmp_path):
    simulated(900, 2).to_parquet(tmp_path / "more.parquet", row_group_size=250)
    files, options = [log, tmp_path / "more.parquet"], {"strength": 2.0, **roles("amount")}
    simulated(700, 3).to_csv(later := tmp_path / "later.csv", index=False)
    alone = ftrl.train([*files, later], **options)
    first = ftrl.train(files, client=client, workers=3, **options)
    resumed = ftrl.train(later, resume=first, scheduler=client.scheduler.address)
    assert (first.summary.exact, first.summary.workers, resumed.rows) == (True, 2, alone.rows)
    assert_allclose(resumed.predict(TEST), alone.predict(TEST), rtol=1e-9)


@pytest.mark.parametrize(
    ("label", "options"),
    [("click", {}), ("amount", {}), ("kind", {}), ("click", {"alpha": 0.1, "cross": "site:x"})],
)
def test_sparse_learners_lose_little_and_say_so(client, log, label, options):
    alone = ftrl.train(log, **roles(label), **options)
    shared = ftrl.train(log, client=client, **roles(label), **options)
    assert shared.evaluate(TEST).loss < 1.02 * alone.evaluate(TEST).loss
    assert shared.rows == 6000
    if options:  # the default finds crosses, which its workers start a little later
        assert shared.summary.features == alone.summary.features
    assert shared.summary.baseline_loss == pytest.approx(alone.summary.baseline_loss)
    assert shared.summary.exact is False and "approximate" in shared.summary.notes[-1]


def interacting(rows, seed):
    """Its label follows a pair of categories and a product of three numbers."""
    rng = np.random.default_rng(seed)
    (a, b), x = rng.integers(0, 8, (2, rows)), rng.uniform(0, 2, (3, rows))
    y = np.sin(a * b) + x.prod(0) + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"a": [f"a{k}" for k in a], "b": [f"b{k}" for k in b], "y": y}).assign(
        **{f"x{i}": column for i, column in enumerate(x)}
    )


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"passes": 1}], ids=str)
def test_four_workers_find_the_interactions_that_one_machine_finds(client, tmp_path, options):
    interacting(12_000, 0).to_csv(path := tmp_path / "t.csv", index=False)
    later, options = interacting(4000, 1), {"label": "y", **options}
    alone, plain = ftrl.train(path, **options), ftrl.train(path, cross="none", **options)
    shared = ftrl.train(path, client=client, workers=4, **options)
    assert shared.evaluate(later).loss < 1.03 * alone.evaluate(later).loss
    assert shared.evaluate(later).loss < 0.5 * plain.evaluate(later).loss
    assert (shared.rows, shared.summary.rows, shared.summary.workers) == (12_000, 12_000, 2)
    sizes = [{e.column: e.size for e in model.effects()} for model in (shared, alone)]
    assert sizes[0] == pytest.approx(sizes[1], abs=0.1)
    assert bool(shared.describe()["added"]) == ("passes" not in options)


@pytest.mark.parametrize("rows", [1, 5, 300])
def test_a_tiny_file_after_an_empty_one_is_learned_whole(client, tmp_path, rows):
    interacting(0, 0).to_csv(empty := tmp_path / "empty.csv", index=False)
    interacting(rows, 0).to_csv(path := tmp_path / "t.csv", index=False)
    model = ftrl.train([empty, path], label="y", client=client, workers=4)
    assert (model.rows, model.roles) == (rows, ftrl.train(path, label="y").roles)


def test_a_file_is_learned_once_wherever_it_is_learned(client, log):
    shared = ftrl.train([log, log], client=client, **roles("click"))
    assert shared.rows == 6000 and "Skipped" in shared.summary.notes[0]
    for first in shared, ftrl.train(log, **roles("click")):
        for where in {}, {"client": client}:
            again = ftrl.train(log, resume=first, **where)
            assert again.rows == 6000 and "Skipped" in again.summary.notes[0]


def test_a_late_amount_changes_the_loss(client, tmp_path):
    table = simulated(6000, 0)[["x"]].assign(click=0.0)
    table.loc[4000, "click"] = 7.5
    table.to_csv(path := tmp_path / "t.csv", index=False)
    shared, alone = ftrl.train(path, label="click", client=client), ftrl.train(path, label="click")
    assert shared.settings.loss == alone.settings.loss == "squared"


def test_a_workers_error_names_options_as_its_reader_types_them(client, log, tmp_path):
    path = write(tmp_path / "bad.csv", log.read_text() + "r,s1,0,7,0,low\n")
    address = client.scheduler.address
    assert "--loss softmax" in cli("train", path, "--label", "click", "--scheduler", address).err
    with pytest.raises(FtrlError, match="loss='softmax'"):
        ftrl.train(path, label="click", client=client)


def test_one_worker_gives_the_model_of_one_machine(client, log):
    alone, shared = (
        ftrl.train(log, **roles("click"), **more) for more in ({}, {"client": client, "workers": 1})
    )
    assert np.array_equal(shared.predict(TEST), alone.predict(TEST))


def test_a_sorted_file_is_shuffled(client, log, tmp_path):
    pd.read_csv(log).sort_values("click").to_csv(path := tmp_path / "sorted.csv", index=False)
    mixed = ftrl.train(path, client=client, **roles("click"))
    assert "sorted by their label" in mixed.summary.notes[0]
    assert mixed.evaluate(TEST).loss < 1.03 * ftrl.train(log, **roles("click")).evaluate(TEST).loss


def test_a_bad_row_is_reported_at_its_line_in_the_file(client, log, tmp_path):
    lines = log.read_text().splitlines()
    lines[4320] = "r,s1,0.5"
    (path := tmp_path / "bad.csv").write_text("\n".join(lines))
    options = {"client": client, "learner": "ridge", **roles("amount")}
    with pytest.raises(FtrlError, match=r"bad\.csv, line 4321: the row has 3 cells"):
        ftrl.train(path, **options)
    summary = ftrl.train(path, on_error="skip", **options).summary
    assert (summary.rows, summary.skipped) == (5999, 1) and "line 4321" in summary.notes[0]


@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("kind", {}),
        ("click", {"explain": True}),
        ("amount", {"interval": 0.9, "id": ["site", "id"]}),
    ],
)
def test_predictions_are_the_same_bytes_as_on_one_machine(client, log, tmp_path, label, options):
    model = ftrl.train(log, learner="ridge" if "interval" in options else None, **roles(label))
    TEST.to_parquet(tmp_path / "test.parquet")
    files = [log, tmp_path / "test.parquet"]
    model.write_predictions(files, tmp_path / "alone.csv", **options)
    summary = model.write_predictions(
        files, tmp_path / "b.csv", client=client, workers=5, **options
    )
    assert (tmp_path / "b.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
    assert summary.rows == 10_000


@pytest.mark.parametrize(
    ("name", "read"), [("p.tsv", pd.read_table), ("p.parquet", pd.read_parquet)]
)
def test_workers_write_any_format(client, log, tmp_path, name, read):
    model = ftrl.train(log, **roles("amount"))
    model.write_predictions(log, tmp_path / name, client=client, workers=5)
    assert read(tmp_path / name)["prediction"].to_numpy() == pytest.approx(model.predict(log))


def test_workers_read_urls(client, log):
    options = {"client": client, "learner": "ridge", **roles("amount")}
    assert ftrl.train(log.as_uri(), **options).weights() == ftrl.train(log, **options).weights()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 50}, "rows in order"),
        ({"predictions": "-"}, "no one order"),
        ({"workers": 0}, "from 1 to"),
        ({"label": "absent"}, "no column 'absent'"),
        ({"data": "-"}, "workers read files"),
        ({"data": TEST}, "workers read files"),
    ],
)
def test_what_cannot_be_shared_is_refused(client, log, options, message):
    with pytest.raises(FtrlError, match=message):
        ftrl.train(**{"data": log, "label": "amount", "client": client} | options)


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *client.run(os.getpid).values()]]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(client, tmp_path):
    simulated(36_000, 0).to_csv(files := tmp_path / "log.csv", index=False)
    options = {"client": client, **roles("click")}
    expected = ftrl.train(files, **options).__getstate__()
    victim, killed = max(client.run(os.getpid).values()), threading.Event()

    def kill_mid_run(_source, rows, _loss):
        if 0 < rows < 30_000 and not killed.is_set():
            os.kill(victim, signal.SIGKILL)
            killed.set()

    assert ftrl.train(files, progress=kill_mid_run, **options).__getstate__() == expected
    assert killed.is_set()
    while victim in client.run(os.getpid).values():
        time.sleep(0.1)


def test_the_command_starts_its_own_cluster(log, tmp_path):
    command = [sys.executable, "-m", "ftrl", "train", str(log), "--label", "click", "--json"]
    done = subprocess.run([*command, "--workers", "2"], capture_output=True, text=True, check=True)
    found = json.loads(done.stdout)
    assert (found["rows"], found["workers"], found["exact"]) == (6000, 2, False)
    assert "approximate" in done.stderr and "distributed" not in done.stderr


def test_a_local_cluster_leaves_the_environment_as_it_was(monkeypatch):
    for name in "MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS", "PYTHONHASHSEED":  # Dask sets these
        monkeypatch.delenv(name, raising=False)
    before = dict(os.environ)
    with connected(1, None, None):
        assert dict(os.environ) == before


@pytest.mark.slow
def test_a_terminated_command_says_one_line_and_leaves_no_worker(log):
    command = [sys.executable, "-m", "ftrl", "train", str(log), "--label", "click"]
    command += ["--workers", "2", "--passes", "1000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        children = []
        while sum(child.cpu_times().user > 1 for child in children) < 2:
            assert process.poll() is None
            time.sleep(0.1)
            children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        said = process.stderr.read()  # it ends once the workers have gone too
    assert process.returncode == 130
    assert [line[:8] for line in said.strip().splitlines()] == ["Stopped."]

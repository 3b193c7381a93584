"""``ftrl warm``: small jobs that, between them, run every compiled loop of a model."""

import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import ftrl
from ftrl.cli.console import note
from ftrl.errors import FtrlError

Table = list[dict[str, Any]]


@click.command()
def warm() -> None:
    """Compile everything now, so that no later run waits. For images and servers."""
    from ftrl._native.cache import DIRECTORY

    if not os.access(DIRECTORY, os.W_OK):
        raise FtrlError(f"cannot write the compile cache {DIRECTORY}. Set FTRL_CACHE_DIR")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", ftrl.FtrlWarning)
        for number, (name, job) in enumerate(_JOBS.items(), 1):
            note(f"{number}/{len(_JOBS)} {name}")
            job(_sample(), Path(folder))
    note(f"Compiled code is in {DIRECTORY}.")


def _sample(rows: int = 3000) -> Table:
    """Return rows with every kind of column. The label needs a cross, so one is found."""
    return [
        {
            "id": f"row {i}",
            "site": f"site number {i * i % 7}",
            "user": i * i % 11,
            "price": i * i % 997 / 8,
            "when": f"2024-01-{1 + i * i % 28:02} 10:30",
            "note": ["a fine day", 'a "grey" day, café'][i * i % 13 % 2],
            "y": (i * i % 7 + i * i % 11) % 2,
        }
        for i in range(rows)
    ]


def _train(data: Any, **options: Any) -> Any:
    return ftrl.train(data, **{"label": "y", "id": "id", "text": "note", **options})


def _use(model: Any, rows: Table) -> None:
    model.evaluate(rows)
    model.describe()
    model.predict([rows[0] | {"site": "never seen"}])
    for user in model, model.scorer():
        user.predict(rows)
        user.predict_one(rows[0])
    model.learn_one(rows[0])


def _readers(rows: Table, folder: Path) -> None:
    import numpy as np
    import orjson
    import pyarrow as pa
    from pyarrow import csv, parquet

    csv.write_csv(table := pa.Table.from_pylist(rows), folder / "t.csv")
    parquet.write_table(table, folder / "t.parquet")
    odd = [{**row, "more": ["\n"]} for row in rows]
    (folder / "t.jsonl").write_bytes(b"\n".join(map(orjson.dumps, odd)))
    (folder / "t.vw").write_text("1 'tag |a x y:2 |b z\n-1 |a y |b z\n")
    (folder / "t.svm").write_text("1 1:2\n-1 2:1\n")
    for name in "t.csv", "t.parquet", "t.jsonl":
        model = _train(folder / name, output=folder / "m.ftrl", predictions=folder / "p.csv")
        model.write_predictions(folder / name, folder / "p.csv")
    _train(folder / "t.csv", text=(), cross="site:user")  # rows on a grid have their own loops
    ftrl.load(folder / "m.ftrl").export(folder / "p.csv")
    ftrl.train(folder / "t.vw", cross="a:b")
    ftrl.train(folder / "t.svm")
    ftrl.train(np.eye(2), [0, 1]).predict(np.eye(2))


def _learners(rows: Table, _: Path) -> None:
    for learner in "adaptive", "proximal":
        for options in {}, {"label": "price"}, {"label": "site"}, {"cross": "site:user"}:
            _use(_train(rows, learner=learner, **options), rows)
    for more in {"cross": "auto"}, {"ahead": 1}, {"ahead": 500}, {"shuffle": True, "passes": 2}:
        _use(_train(rows, **more), rows)


def _ridge(rows: Table, _: Path) -> None:
    for options in {}, {"half_life": 100}, {"window": 100}:
        for ignore in (), ("site", "when", "user"):  # few features have loops of their own
            model = _train(rows[:300], label="price", learner="ridge", ignore=ignore, **options)
            _use(model, rows[:300])
            model.interval(rows[:9])


def _explanations(rows: Table, _: Path) -> None:
    rows = rows[:1000]
    for learner, label in ("adaptive", "y"), ("proximal", "y"), ("ridge", "price"):
        old, new = (_train(data, learner=learner, label=label) for data in (rows[:500], rows))
        ftrl.explain(new, rows[:1], training=rows)
        ftrl.diff(old, new, rows[:9], old_data=rows[:500], new_data=rows)
        ftrl.merge(old, new)


def _forecasts(rows: Table, folder: Path) -> None:
    timing = {"label": "price", "time": "when", "series": "site", "horizon": "1d"}
    model = ftrl.train(rows[:300], predictions=folder / "p.csv", **timing)
    model.predict_one(rows[0] | {"when": "2024-01-26 12:00"})


def _blends(rows: Table, _: Path) -> None:
    for convex in False, True:
        ftrl.blend(rows[:99], "price", ignore=["id", "site", "when", "note"], convex=convex)


_JOBS: dict[str, Callable[[Table, Path], None]] = {
    "readers and writers": _readers,
    "learners": _learners,
    "ridge": _ridge,
    "explanations": _explanations,
    "forecasts": _forecasts,
    "blends": _blends,
}

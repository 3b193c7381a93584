"""Feed damaged input to the parsers and the model loader. Only a clear error may come back.

Run it with bounds checks on: NUMBA_BOUNDSCHECK=1 python tests/fuzzing.py ROUNDS [SEED]
"""

import io
import json
import pickle
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from helpers import clicks, csv_text, write

import ftrl
from ftrl.io import batches
from ftrl.io.files import streams

ROWS = [
    {**row, "day": f"2024-03-{1 + i % 28:02d} 10:30", "note": "Some wörds, here"}
    for i, row in enumerate(clicks(40))
]
TABLE = {"label": "y", "text": "note", "cross": "city:price"}
FILES = {
    "csv": (csv_text(ROWS), TABLE),
    "jsonl": (
        "\n".join(
            json.dumps({**row, "in": {"k": 1, "l": [["\n"]], "m": ["a", 1]}}, ensure_ascii=False)
            for row in ROWS
        ),
        TABLE,
    ),
    "ndjson": (
        "\n".join(
            json.dumps({"y": i % 2, **{f"w{i}_{j}": j or "é" for j in range(9)}}) for i in range(30)
        ),
        {"label": "y"},
    ),
    "vw": (
        "1 2 'a |u:2 a b:0.5 :3 |i long_feature_name c:x\n-1 t| a:1e-3 d:x |u 7 7\n" * 9,
        {"cross": ["u:i", "u:u"]},
    ),
    "svm": ("# note\n+1 qid:3 1:0.5 7:1 # why\n-1 2:1.5e3 100000000000:2\n" * 9, {}),
}
PIECES = [bytes([b]) for b in b'",;:|\n\r\t {}[]\\\0\xff-+.e09$%'] + [
    b'""',
    b"\r\n",
    b"9" * 30,
    b"x" * 300,
    b"1e308",
    b"nan",
    "€".encode(),
]
ODD_VALUES = [None, -1, 0, 2**40, 1e300, "", "x", [], {}, [[]], True]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 12)):
        at = int(rng.integers(len(data) + 1))
        data[at : at + int(rng.geometric(0.4)) - 1] = PIECES[rng.integers(len(PIECES))] * int(
            rng.integers(3)
        )
    return bytes(data[: rng.integers(len(data) + 1)] if rng.random() < 0.2 else data)


def fuzz_readers(rounds, rng, folder):
    models = {
        kind: ftrl.train(write(folder / f"t.{kind}", text), learner="proximal", **options)
        for kind, (text, options) in FILES.items()
    }
    trained = 0
    for kind in list(FILES) * rounds:
        text, options = FILES[kind]
        path = write(
            folder / f"t.{kind}", damaged(text.encode() * int(rng.choice([1, 1, 60])), rng)
        )
        streams.BLOCK_BYTES, batches.BATCH_CELLS = (
            int(rng.integers(500, 9000)),
            int(rng.integers(99, 3000)),
        )
        learner, cap = rng.choice(["proximal", "adaptive"]), rng.choice([20, 10**6])
        with suppress(ftrl.FtrlError):
            model = ftrl.train(
                path, learner=learner, on_error="skip", max_features=cap, threads=1, **options
            )
            assert np.isfinite(np.array(list(model.weights().values()))).all()
            trained += 1
        with suppress(ftrl.FtrlError):
            models[kind].write_predictions(path, folder / "out.csv", on_error="skip", threads=1)
    return trained


def fuzz_dicts(rounds, rng):
    """Single rows work in buffers of a fixed size, so try values and keys of every length."""
    model = ftrl.train(ROWS, **TABLE)
    for _ in range(3 * rounds):
        row = dict(ROWS[rng.integers(len(ROWS))])
        for key in rng.choice([*row, "new"], 2).tolist():
            text = damaged(b"a b " * int(rng.choice([1, 127, 2100])), rng).decode("latin-1")
            row[key] = text if rng.random() < 0.7 else ODD_VALUES[rng.integers(len(ODD_VALUES))]
        row |= dict.fromkeys(range(rng.choice([0, 0, 255, 257])), 0.5)
        with suppress(ftrl.FtrlError):
            assert model.predict_one(row) == model.predict([row])[0]
            model.learn_one(row)
    return model.rows - len(ROWS)


def with_odd_value(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value)) if isinstance(value, dict) else rng.integers(len(value))
        value[key] = with_odd_value(value[key], rng)
        return value
    return ODD_VALUES[rng.integers(len(ODD_VALUES))]


def with_odd_array(array, rng):
    if array.ndim and rng.random() < 0.4:
        axis = rng.integers(array.ndim)
        return array.take(range(rng.integers(array.shape[axis] + 1)), axis)
    array = array.copy()
    if array.size:
        array.flat[rng.integers(array.size)] = np.int64(
            rng.choice([-1, 0, 3, 250, 2**31, -(2**62)])
        ).astype(array.dtype)
    return array


def forged(contents, rng):
    """Change one thing in a model file, and put its checksums right."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(contents)) as old, zipfile.ZipFile(out, "w") as new:
        victim = "model.json" if rng.random() < 0.3 else rng.choice(old.namelist()[1:])
        for name in old.namelist():
            data = old.read(name)
            if name == victim == "model.json":
                data = json.dumps(with_odd_value(json.loads(data), rng))
            elif name == victim:
                np.save(changed := io.BytesIO(), with_odd_array(np.load(io.BytesIO(data)), rng))
                data = changed.getvalue()
            new.writestr(name, data)
    return out.getvalue()


def fuzz_loader(rounds, rng, folder):
    options = [
        {"learner": "proximal", **TABLE},
        {"learner": "proximal", "label": "city"},
        {"learner": "adaptive", **TABLE},
        {"learner": "adaptive", "label": "y", "cross": "auto"},
        {"learner": "ridge", "label": "price", "window": 10},
    ]
    files, refused = [ftrl.train(ROWS, **given).__getstate__() for given in options], 0
    for contents in files * rounds:
        try:
            model = ftrl.load(write(folder / "m", forged(contents, rng)))
            model.predict(ROWS), model.describe(), model.learn(ROWS), pickle.dumps(model)
        except ftrl.FtrlError:
            refused += 1
    return refused


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # forged numbers may overflow
    rounds, seed = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    with tempfile.TemporaryDirectory() as scratch:
        print(
            *(
                fuzz(rounds, np.random.default_rng(seed), Path(scratch))
                for fuzz in (fuzz_loader, fuzz_readers)
            ),
            fuzz_dicts(rounds, np.random.default_rng(seed)),
        )

"""A simulated click log: categorical columns with Zipf values, and a planted logistic model."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

COLUMNS = 39
LEVELS = np.geomspace(3, 1_000_000, COLUMNS).round().astype(int)
NAMES = [f"c{i}" for i in range(COLUMNS)]
CROSSED = NAMES[1::4]  # ten columns, from 4 levels to 715,000
_BLOCK = 500_000


def blocks(rows: int, seed: int = 0):
    """Yield each row's level in every column, and its label."""
    truth, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    effects = [truth.normal(0, 0.25, levels) for levels in LEVELS]
    shares = [np.cumsum(np.arange(1, levels + 1) ** -1.1) for levels in LEVELS]
    for start in range(0, rows, _BLOCK):
        count = min(_BLOCK, rows - start)
        codes = [share.searchsorted(random.random(count) * share[-1]) for share in shares]
        score = sum(effect[code] for effect, code in zip(effects, codes, strict=True)) - 1.5
        yield codes, (random.random(count) < 1 / (1 + np.exp(-score))).astype(np.int8)


def tables(rows: int, seed: int = 0):
    """Yield the log as Arrow tables. A value is eight hexadecimal digits, as in real ad logs."""
    random = np.random.default_rng(0)
    words = [
        pa.array(np.frombuffer(random.bytes(4 * n).hex().encode(), "S8")).cast("string")
        for n in LEVELS
    ]
    for codes, clicks in blocks(rows, seed):
        columns = [word.take(code) for word, code in zip(words, codes, strict=True)]
        yield pa.table([clicks, *columns], ["click", *NAMES])


def _vw_text(table: pa.Table, namespaces: dict[str, str]) -> pa.Buffer:
    """Write the named columns in namespaces of their own, and the rest in one."""
    pieces = [pc.if_else(pc.equal(table["click"], 1), "1 |z", "-1 |z")]
    pieces += [piece for name in NAMES if name not in namespaces for piece in (" ", table[name])]
    for name, letter in namespaces.items():
        pieces += [f" |{letter} ", table[name]]
    lines = pc.binary_join_element_wise(*pieces, "\n", "").combine_chunks()
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_log(folder: Path, rows: int) -> dict[str, Path]:
    """Write the same rows in each format, unless they are already there."""
    paths = {kind: folder / f"log-{rows}.{kind}" for kind in ("csv", "parquet", "vw", "pairs.vw")}
    done = folder / f"log-{rows}.done"
    if not done.exists():
        folder.mkdir(parents=True, exist_ok=True)
        schema = next(tables(1)).schema
        options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        with (
            pyarrow.csv.CSVWriter(paths["csv"], schema, write_options=options) as csv,
            pq.ParquetWriter(paths["parquet"], schema) as parquet,
            open(paths["vw"], "wb") as vw,
            open(paths["pairs.vw"], "wb") as pairs,
        ):
            for table in tables(rows):
                csv.write_table(table)
                parquet.write_table(table)
                vw.write(_vw_text(table, {}))
                pairs.write(_vw_text(table, dict(zip(CROSSED, "abcdefghij", strict=True))))
        done.touch()
    return paths

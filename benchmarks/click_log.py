"""Four simulated click logs, each with a planted logistic model.

steep  39 categories of 3 to a million levels; level k has a chance in proportion to 1/k**1.1
flat   33 categories of 3 to 500,000 levels, with chances in proportion to 1/k
mixed  20 categories of 3 to 24 letters, 8 counts and 4 prices; most columns have empty cells
other  18 categories (UUIDs, host names and short codes), 3 counts and 3 signed numbers; empty cells
"""

import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

COLUMNS = 39
NAMES = [f"c{i}" for i in range(COLUMNS)]
CROSSED = NAMES[1::4]  # ten columns of the steep log, from 4 levels to 715,000
LEVELS = np.geomspace(3, 1_000_000, COLUMNS).round().astype(int)
# Each log's levels by column, and the power of k in their chances.
LOGS = {
    "steep": (LEVELS, -1.1),
    "flat": (np.r_[np.geomspace(3, 500_000, 30).round().astype(int), [500_000] * 3], -1.0),
    "mixed": (np.r_[np.geomspace(2, 800_000, 20).round().astype(int), [2_000] * 12], -1.05),
    "other": (np.r_[np.geomspace(4, 300_000, 18).round().astype(int), [5_000] * 6], -1.15),
}
_WORDS, _COUNTS = 20, 8  # the first columns of the mixed log
_BLOCK = 500_000


def blocks(rows: int, seed: int = 0, log: str = "steep"):
    """Yield each row's level in every column, and its label."""
    truth, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    sizes, power = LOGS[log]
    effects = [truth.normal(0, 0.25, levels) for levels in sizes]
    shares = [np.cumsum(np.arange(1, levels + 1) ** power) for levels in sizes]
    for start in range(0, rows, _BLOCK):
        count = min(_BLOCK, rows - start)
        codes = [share.searchsorted(random.random(count) * share[-1]) for share in shares]
        score = sum(effect[code] for effect, code in zip(effects, codes, strict=True)) - 1.5
        yield codes, (random.random(count) < 1 / (1 + np.exp(-score))).astype(np.int8)


def _hexadecimal(random, column: int, levels: int) -> pa.Array:
    """Eight hexadecimal digits, as in real ad logs."""
    return pa.array(np.frombuffer(random.bytes(4 * levels).hex().encode(), "S8")).cast("string")


def _mixed(random, column: int, levels: int) -> pa.Array:
    empty = np.arange(levels) == (column % 3 or -1)  # the second or third commonest level, or none
    if column >= _WORDS + _COUNTS:
        return pa.array(random.lognormal(3, 1, levels).round(2), mask=empty)
    if column >= _WORDS:
        return pa.array(np.arange(levels), mask=empty)
    letters = random.integers(ord("a"), ord("z") + 1, (levels, 24), np.uint8)
    shortest = 2 + len(str(levels))
    letters[np.arange(24) >= random.integers(shortest, 9 if column % 2 else 25, (levels, 1))] = 0
    return pa.array(letters.view("S24").ravel().astype(str), mask=empty)


def _other(random, column: int, levels: int) -> pa.Array:
    empty = np.arange(levels) == column % 5 + 1
    if column >= 21:
        return pa.array(random.normal(0, 30, levels).round(5), mask=empty)
    if column >= 18:
        return pa.array(3 * np.arange(levels), mask=empty)
    spellings = [
        lambda k: str(uuid.UUID(bytes=random.bytes(16))),
        lambda k: f"www.{random.bytes(1 + k % 6).hex()}{k}.example",
        lambda k: f"K_{k:X}",
    ]
    return pa.array(list(map(spellings[column % 3], range(levels))), mask=empty)


_SPELLINGS = {"mixed": _mixed, "other": _other}


def tables(rows: int, seed: int = 0, log: str = "steep"):
    """Yield a log as Arrow tables."""
    random, spell = np.random.default_rng(0), _SPELLINGS.get(log, _hexadecimal)
    values = [spell(random, *column) for column in enumerate(LOGS[log][0])]
    for codes, clicks in blocks(rows, seed, log):
        columns = [own.take(code) for own, code in zip(values, codes, strict=True)]
        yield pa.table([clicks, *columns], ["click", *NAMES[: len(columns)]])


def _vw_text(table: pa.Table, namespaces: dict[str, str]) -> pa.Buffer:
    """Write the named columns in namespaces of their own, and the rest in one."""
    pieces = [pc.if_else(pc.equal(table["click"], 1), "1 |z", "-1 |z")]
    for name in sorted(table.column_names[1:], key=namespaces.__contains__):
        cells = table[name]
        before = f" |{namespaces[name]} " if name in namespaces else " "
        if cells.type != pa.string():  # a count is a token, and a price a value
            before += name + ("=" if pa.types.is_integer(cells.type) else ":")
        pieces.append(pc.binary_join_element_wise(before, cells.cast("string"), "").fill_null(""))
    lines = pc.binary_join_element_wise(*pieces, "\n", "").combine_chunks()
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_log(folder: Path, rows: int, log: str = "steep") -> dict[str, Path]:
    """Write the same rows in each format, unless they are already there."""
    texts = {"vw": {}}
    if log == "steep":
        texts["pairs.vw"] = dict(zip(CROSSED, "abcdefghij", strict=True))
    paths = {kind: folder / f"{log}-{rows}.{kind}" for kind in ("csv", "parquet", *texts)}
    done = folder / f"{log}-{rows}.done"
    if not done.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths.values():
            path.unlink(missing_ok=True)
        schema = next(tables(1, log=log)).schema
        options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        with (
            pyarrow.csv.CSVWriter(paths["csv"], schema, write_options=options) as csv,
            pq.ParquetWriter(paths["parquet"], schema) as parquet,
        ):
            for table in tables(rows, log=log):
                csv.write_table(table)
                parquet.write_table(table)
                for kind, namespaces in texts.items():
                    with open(paths[kind], "ab") as file:
                        file.write(_vw_text(table, namespaces))
        done.touch()
    return paths

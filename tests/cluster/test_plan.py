"""However files are cut, every row is read once."""

import csv
import gzip
import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ftrl import FtrlError
from ftrl.cluster.plan import Files
from ftrl.io.base import FileSize, Shard, TableSource
from ftrl.io.cells.converting import AS_NUMBER, Wanted
from ftrl.io.files import shards, streams
from ftrl.io.opening import open_source
from ftrl.io.reading import Reading

ROWS = 1500
NOTES = ["plain", 'say "hi"', "two\nlines", "a,b\n\n1,2,3,4,5", "é", ""]


def write_csv(path, notes, opener=open, title="", encoding="utf-8", **dialect):
    with opener(path, "wt", newline="", encoding=encoding) as file:
        file.write(title)
        rows = [[notes[i * 7 % len(notes)], i, i % 3] for i in range(ROWS)]
        csv.writer(file, **dialect).writerows([["note", "n", "kind"], *rows])


def write_parquet(path, group):
    pq.write_table(pa.table({"n": range(ROWS), "kind": ["a"] * ROWS}), path, row_group_size=group)


WRITERS = {
    "plain.csv": lambda p: write_csv(p, ["x"], lineterminator="\n"),
    "quoted.csv": lambda p: write_csv(p, NOTES),
    "all-quoted.csv": lambda p: write_csv(p, NOTES, quoting=csv.QUOTE_ALL),
    "titled.csv": lambda p: write_csv(p, NOTES, title="A report\n\n", encoding="utf-8-sig"),
    "wide.csv": lambda p: write_csv(p, NOTES, encoding="utf-16"),
    "packed.csv.gz": lambda p: write_csv(p, NOTES, gzip.open),
    "no-header.csv": lambda p: p.write_text("\n".join(f"7,{i}" for i in range(ROWS))),
    "rows.jsonl": lambda p: p.write_text("".join(f'{{"n": {i}}}\n' for i in range(ROWS))),
    "rows.vw": lambda p: p.write_text("".join(f"{i} |a x y\n" for i in range(ROWS))),
    "one-group.parquet": lambda p: write_parquet(p, ROWS),
    "groups.parquet": lambda p: write_parquet(p, 110),
}


def read(shard):
    """Return each row's own number, and the line or row at which its reader says it is."""
    source = open_source(shard, Reading())
    if isinstance(source, TableSource):
        wanted = [Wanted("n" if "n" in source.columns else "2", AS_NUMBER)]
        parts = [(t.numbers(0), t.origin) for t in (job() for job in source.tables(wanted))]
    else:
        parts = [(r.labels.numbers, r.origin) for r in (job() for job in source.rows())]
    source.close()
    assert not any(origin.bad.any() for _, origin in parts)
    return [(int(n), int(at)) for ns, o in parts for n, at in zip(ns, o.numbers, strict=True)]


@pytest.fixture(params=WRITERS)
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(shards, "_SAMPLE_BYTES", 3000)
    WRITERS[request.param](tmp_path / request.param)
    return str(tmp_path / request.param)


def files_of(*paths):
    return Files(paths, [open_source(path, Reading()).measure() for path in paths])


def test_consecutive_parts_are_the_files_in_order(path):
    parts = files_of(path, path).in_order(7)
    found = [n for part in parts for shard in part for n, _ in read(shard)]
    assert len(parts) == 7
    assert found == 2 * list(range(ROWS))


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_rounds_hold_every_row_once(path, shuffle):
    rounds = files_of(path).rounds(2, 0, joined_once=False, shuffle=shuffle)
    found = [n for shares in rounds for share in shares for e in share for n, _ in read(e)]
    assert [len(shares) for shares in rounds[:2]] == [1, 2]
    assert sorted(found) == list(range(ROWS))


def test_a_shard_knows_where_its_rows_are_in_the_file(path):
    places = dict(read(path))
    (shard,) = files_of(path).rounds(3, 0, joined_once=True, shuffle=True)[0][1]
    for n, place in read(shard)[::97]:
        assert open_source(shard, Reading()).number_in_file(place) == places[n]


def test_cuts_at_every_byte_lose_nothing(tmp_path):
    write_csv(path := str(tmp_path / "quoted.csv"), NOTES)
    cuts = [*range(150), math.inf]
    found = [n for cut in pairwise(cuts) for n, _ in read(Shard(path, (cut,)))]
    assert found == list(range(ROWS))


def test_a_cut_inside_quotes_that_look_like_rows_is_noticed(tmp_path):
    path = tmp_path / "nested.csv"
    path.write_text('n,note\n1,"' + "5,x\n" * 9000 + '"\n2,y\n')
    with pytest.raises(FtrlError, match="still open at byte"):
        read(Shard(str(path), ((0, 500),)))


def test_a_large_job_is_even_and_cut_between_row_groups():
    size = FileSize(1e8, 1.0, tuple(range(0, 10**8 + 1, 10**5)))
    shares = Files([f"{i}" for i in range(10)], [size] * 10).rounds(8, 0, False, False)[-1]
    ranges = [[(a, min(b, 1e8)) for e in share for a, b in e.ranges] for share in shares]
    rows = np.array([sum(b - a for a, b in own) for own in ranges])
    assert rows.max() < 1.02 * rows.min()
    assert sum(a % 10**5 != 0 for own in ranges for a, _ in own) <= 1  # where the round begins

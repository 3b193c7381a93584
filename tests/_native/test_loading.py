"""Running cached kernels without Numba."""

import collections
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from ftrl._native.dispatching import _described
from ftrl._native.loading import described, shape_of

EXAMPLES = Path(__file__).parents[2] / "examples"
Pair, Other = (collections.namedtuple("Pair", fields) for fields in ("a b", "b a"))
TABLE = np.zeros((3, 4))
VALUES = [
    *(1, 1.0, True, np.uint8(1), np.float32(1), (), (1,), (1, 1), (1, 1.0), ((1,), 1)),
    *(Pair(1, 1), Other(1, 1), Pair(TABLE, (TABLE[0],))),
    *(TABLE, TABLE.T, TABLE[:, ::2], TABLE[0], TABLE[:, 0], np.frombuffer(bytes(8))),
    *(np.zeros(2, kind) for kind in (bool, np.uint8, np.int8, np.uint32, np.int64)),
]


def test_values_are_described_as_numba_types_them_and_no_two_types_alike():
    assert list(map(described, VALUES)) == [_described(numba.typeof(value)) for value in VALUES]
    assert (
        len({repr(described(v)) for v in VALUES})
        == len({shape_of((v,)) for v in VALUES})
        == len(VALUES)
    )


@pytest.mark.parametrize("value", [np.zeros(2, ">f8"), np.ma.zeros(2), np.zeros(2, np.float16)])
def test_an_array_that_numba_refuses_matches_no_kernel(value):
    assert described(value) not in list(map(described, VALUES))


@pytest.mark.parametrize("options", ["", "learner='proximal', text='site'"])
def test_the_main_job_needs_no_numba_once_compiled_and_gives_the_same_bytes(tmp_path, options):
    job = f"""
import sys, ftrl, ftrl._native.compile
if sys.argv[1] == "with":
    ftrl._native.compile.loaded = lambda *_: None
ftrl.train({str(EXAMPLES / "clicks.csv")!r}, label="click", output="model", {options})
ftrl.load("model").write_predictions({str(EXAMPLES / "tomorrow.csv")!r}, sys.argv[1] + ".csv")
print("numba" in sys.modules)
"""
    said = [
        subprocess.check_output([sys.executable, "-c", job, way], cwd=tmp_path, text=True).strip()
        for way in ("with", "without")
    ]
    assert said == ["True", "False"]
    assert (tmp_path / "with.csv").read_bytes() == (tmp_path / "without.csv").read_bytes()


def test_a_records_field_is_not_taken_for_an_array():
    field = numba.types.NestedArray(numba.float64, (4,))
    assert _described(field) != described(np.zeros(4))
